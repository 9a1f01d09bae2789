package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/sparklog/sparklog/internal/nats/natsserver"
)

// A command is a use of sparklog on a log.
type command struct {
	// In text, LOG is the log, DIR its folder, OUT an empty folder and NATS a server's URL.
	text string
	kind commandKind
}

type commandKind int

const (
	variant   commandKind = iota // timed only at the bench size
	streaming                    // its memory must not grow with the log
	holding                      // its memory may grow as the log does
)

var fileCommands = []command{
	{"ls DIR", variant},
	{"cat LOG", streaming},
	{"cat LOG --event JobEnd", variant},
	{"cat LOG --redact", variant},
	{"verify LOG", streaming},
	{"convert LOG OUT", streaming},
	{"convert LOG OUT --redact", variant},
	{"report LOG", holding},
	{"report LOG --json", variant},
	{"diff LOG LOG", holding},
	{"export DIR OUT", holding},
}

// natsCommands run in order, on one stream.
var natsCommands = []command{
	{"publish LOG --nats NATS", streaming},
	{"publish DIR --nats NATS", variant}, // finds that the stream has every line
	{"subscribe --nats NATS", streaming},
	{"subscribe --nats NATS --event JobEnd", variant},
	{"subscribe --nats NATS --to OUT", streaming},
}

// loglessCommands do not read a log.
var loglessCommands = []command{{text: "--version"}, {text: "help"}, {text: "completion bash"}, {text: "demo --no-serve --dir OUT"}}

// timeCommands runs each command once on the named log, and goes on after one that fails.
func (b *bench) timeCommands(name string, commands []command) (costs []cost, err error) {
	l, err := b.log(name)
	if err != nil {
		return nil, err
	}
	streams, out := filepath.Join(b.scratch, "streams"), filepath.Join(b.scratch, "out")
	defer os.RemoveAll(streams)
	nats, err := natsserver.Start(streams)
	if err != nil {
		return nil, err
	}
	defer nats.Close()
	values := map[string]string{"LOG": l.Path, "DIR": filepath.Dir(l.Path), "OUT": out, "NATS": nats.ClientURL()}
	err = every(commands, func(c command) error {
		var args []string
		for word := range strings.FieldsSeq(c.text) {
			args = append(args, cmp.Or(values[word], word))
		}
		if args[0] == "publish" { // the default limit would drop the start of the largest log
			args = append(args, confFlags("spark.eventLog.nats.maxBytes=16g")...)
		}
		emptied := cmp.Or(os.RemoveAll(out), os.Mkdir(out, 0o777))
		cost, err := b.measure(args...)
		costs = append(costs, cost)
		return cmp.Or(emptied, err)
	})
	return costs, err
}

func (b *bench) wideCommands(name string, commands []command) error {
	costs, err := b.timeCommands(name, commands)
	for i, cost := range costs {
		b.byLog("Commands", "Command", "`"+commands[i].text+"`", name, cost.String())
	}
	return err
}

func (b *bench) otherCommands() error { return b.wideCommands("tiny", loglessCommands) }
