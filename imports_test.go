package sparklog_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sparklog/sparklog"

// A package imports only from its own row or those above it.
var rows = [][]string{
	{"events"},
	{"codec"},
	{"conf"},
	{"bus"},
	{"eventlog"},
	{"replay", "status"},
	{"bus/natsbus"},
	{"internal"},
	{"context/rdd"},
	{"historyserver", "context"},
	{"cmd", "examples", "bench", "internal/demo"},
}

func rowOf(path string) int {
	row, longest := -1, 0
	for i, roots := range rows {
		for _, root := range roots {
			if len(root) > longest && strings.HasPrefix(path+"/", "./"+root+"/") {
				row, longest = i, len(root)
			}
		}
	}
	return row
}

// dependencies returns all that each of our packages links, with ours as relative paths.
func dependencies(t *testing.T) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, ".")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

func TestImportsPointUpwards(t *testing.T) {
	all := dependencies(t)
	for path, linked := range all {
		if rowOf(path) < 0 && path != "." {
			t.Errorf("%s has no row", path)
		}
		for _, other := range linked {
			// A helper in internal may serve any row: what it links in turn is checked here too.
			if _, ours := all[other]; ours && rowOf(other) > rowOf(path) && !strings.HasPrefix(other, "./internal/") {
				t.Errorf("%s depends on %s", path, other)
			}
		}
	}
}

func TestLibrariesLinkNothingHeavy(t *testing.T) {
	clouds := []string{"aws-sdk-go", "azure-sdk-for-go", "oauth2", "colinmarc/hdfs", "nats-server", "parquet-go"}
	light := append([]string{"net/http", "html/template", "nats.go", "klauspost/compress", "pierrec/lz4"}, clouds...)
	all := dependencies(t)
	for path, banned := range map[string][]string{"./events": light, "./bus": light, "./eventlog": clouds, "./context": clouds, "./historyserver": clouds} {
		if all[path] == nil {
			t.Errorf("there is no package %s", path)
		}
		for _, other := range all[path] {
			if slices.ContainsFunc(banned, func(name string) bool { return strings.Contains(other, name) }) {
				t.Errorf("%s links %s", path, other)
			}
		}
	}
}
