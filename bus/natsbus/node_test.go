//go:build node

package natsbus_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func TestTheNodeExampleNeedsOnlyTheContract(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		const app = "é (1).*"
		client, lines := connect(t, url), sampleLines(app, 300)
		lines[4] = `{"Event":"test.Step","plan":"` + strings.Repeat("é", 2<<20) + `"}`
		publish(t, client, writeLog(t, lines))
		holed := sampleLines("holed", 6)
		put(t, natstest.JetStream(t, url), "holed", holed, 1, 3, 2, 3, 6)
		steps := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, "test.Step") })

		for _, c := range []struct {
			args, want []string
			gaps       string
		}{
			{args: []string{app}, want: lines},
			{args: []string{app, "test.Step"}, want: steps},
			{args: []string{"holed"}, want: slices.Concat(holed[:3], holed[5:]), gaps: "holed/_ lacks 4 to 5\n"},
		} {
			var stderr strings.Builder
			node := exec.CommandContext(t.Context(), "node", append([]string{"../../examples/nats-node/events.js", url}, c.args...)...)
			node.Stderr = &stderr
			out, err := node.Output()
			if stderr.String() != c.gaps || (err != nil) != (c.gaps != "") {
				t.Fatalf("%q: %v: %s", c.args, err, &stderr)
			}
			sameLines(t, strings.Split(strings.TrimSuffix(string(out), "\n"), "\n"), c.want)
		}
	})
}

func TestTheNodeExampleReportsWhatLeftTheStreamWhileItRead(t *testing.T) {
	t.Parallel()
	url, filler := natstest.Start(t).URL, fmt.Sprintf(`{"Event":"test.Step","text":%q}`, strings.Repeat("x", 64<<10))
	client := connect(t, url)
	publish(t, client, writeLog(t, append(sampleLines("a", 3), slices.Repeat([]string{filler}, 100)...)))
	publish(t, client, writeLog(t, sampleLines("b", 4)))
	var stderr strings.Builder
	node := exec.CommandContext(t.Context(), "node", "../../examples/nats-node/events.js", url)
	node.Stderr = &stderr
	out := bufio.NewReader(testkit.Must(node.StdoutPipe()))
	testkit.Check(t, node.Start())
	testkit.Must(out.ReadString('\n'))
	purge(t, url)
	testkit.Must(io.Copy(io.Discard, out))
	if node.Wait() == nil || !strings.HasSuffix(stderr.String(), " to 103\nb/_ lacks 1 to 4\n") {
		t.Errorf("got %q", &stderr)
	}
}
