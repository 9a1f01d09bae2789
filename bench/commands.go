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
	// scaled says that it is timed at ten times the size too.
	scaled bool
}

var fileCommands = []command{
	{text: "ls DIR"},
	{text: "cat LOG", scaled: true},
	{text: "cat LOG --event JobEnd"},
	{text: "cat LOG --redact"},
	{text: "verify LOG", scaled: true},
	{text: "convert LOG OUT", scaled: true},
	{text: "convert LOG OUT --redact"},
	{text: "report LOG", scaled: true},
	{text: "report LOG --json"},
	{text: "diff LOG LOG", scaled: true},
	{text: "export DIR OUT", scaled: true},
}

// natsCommands run in order, on one stream.
var natsCommands = []command{
	{text: "publish LOG --nats NATS", scaled: true},
	{text: "publish DIR --nats NATS"}, // finds that the stream has every line
	{text: "subscribe --nats NATS", scaled: true},
	{text: "subscribe --nats NATS --event JobEnd"},
	{text: "subscribe --nats NATS --to OUT", scaled: true},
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
