package scheduler

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sparklog/sparklog/context/internal/executor"
)

// Node is a dataset as the schedulers see it. It is computed from its Parent,
// partition by partition, or from Shuffles, or from nothing.
type Node struct {
	ID         int
	Name       string
	Site       CallSite
	Partitions int
	Parent     *Node
	Shuffles   []*Shuffle
	Cached     atomic.Bool
}

// Shuffle is a redistribution of Parent's records.
type Shuffle struct {
	ID     int
	Parent *Node
	Write  executor.Work
	Code   executor.Code
}

// CallSite says where in the user's program something was asked for.
type CallSite struct {
	Operation string
	Short     string // Map at main.go:17
	Long      string // the stack from there
}

// maxSiteDepth is Spark's too.
const maxSiteDepth = 20

// Caller returns the place that called the library's function operation, which is skip calls above Caller's caller.
func Caller(operation string, skip int) CallSite {
	stack := executor.Stack(skip + 2)
	var long strings.Builder
	for _, frame := range stack[:min(len(stack), maxSiteDepth)] {
		fmt.Fprintf(&long, "%s(%s:%d)\n", frame.Function, filepath.Base(frame.File), frame.Line)
	}
	short := fmt.Sprintf("%s at %s:%d", operation, filepath.Base(stack[0].File), stack[0].Line)
	return CallSite{operation, short, strings.TrimSuffix(long.String(), "\n")}
}
