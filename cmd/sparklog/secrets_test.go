package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// Each credential has a secret that numbers its field, and beside it the word "kept", which is to be shown.
var (
	credentialForms = []string{
		" mysql://kept:%s@db/x", " jdbc:kept://db?password=%s&a=b", " https://kept/f?sig=%s", " kept Bearer %s", " kept (password '%s')",
	}
	// fixedWords decide which other fields an event has, or what they mean.
	fixedWords    = regexp.MustCompile(`Reason\.Reason|\.Result|Locality| key`)
	plantedSecret = regexp.MustCompile(`(?i)hush0*(\d+)z`)
)

// A planter puts credentials into events, and finds them again.
type planter struct {
	*testing.T
	random *rand.Rand
	fields []string
}

// plant returns the events of lines with a credential in each text, by the given chance.
func (p *planter) plant(lines [][]byte, chance float64) (all []events.Event) {
	for _, line := range lines {
		e, err := events.Decode(line)
		testkit.Check(p.T, err)
		if _, unknown := e.(*events.Unknown); unknown {
			continue
		}
		logtest.AppendToTexts(e, func(field string) string {
			if !slices.Contains(p.fields, field) {
				p.fields = append(p.fields, field)
			}
			if p.random.Float64() >= chance || chance < 1 && fixedWords.MatchString(field) {
				return ""
			}
			form := credentialForms[p.random.IntN(len(credentialForms))]
			return fmt.Sprintf(form, fmt.Sprintf("hush%03dz", slices.Index(p.fields, field)))
		})
		all = append(all, e)
	}
	unknown := `{"Event":"org.example.New","note":"kept password=hush0z","options":[{"db.password":"hush0z"}]}`
	return slices.Insert(all, len(all)-1, events.Event(&events.Unknown{Name: "org.example.New", JSON: []byte(unknown)}))
}

func (p *planter) found(text string) []string {
	fields := map[string]bool{}
	for _, match := range plantedSecret.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		fields[p.fields[n]] = true
	}
	return slices.Sorted(maps.Keys(fields))
}

func (p *planter) check(outlet, text string) {
	p.Helper()
	if leaks := p.found(text); len(leaks) > 0 {
		p.Errorf("%s shows the secrets of %q", outlet, leaks)
	}
	if !strings.Contains(text, "kept") {
		p.Errorf("%s shows none of the text around the secrets, in %d bytes", outlet, len(text))
	}
}

// command returns all that a command prints. Planted ids damage a log, so any exit code will do.
func (p *planter) command(args ...string) string {
	var out strings.Builder
	run(p.Context(), args, &out, &out)
	return out.String()
}

// everyEventType returns lines of real logs, shortened, among which is each built-in event.
func everyEventType(t *testing.T) (logs [][][]byte) {
	missing := map[string]bool{}
	generated, err := os.ReadFile("../../events/append_gen.go")
	testkit.Check(t, err)
	for _, match := range regexp.MustCompile(`\{"Event":"([^"]+)"`).FindAllSubmatch(generated, -1) {
		missing[string(match[1])] = true
	}
	rare := logtest.Lines(t, "../../events/testdata/rare-events.jsonl")
	for _, own := range []events.Event{
		&events.ApplicationRegistered{}, &events.ExecutorGranted{}, &events.WorkerRefused{}, &events.StartupStep{}, &events.Gap{},
	} {
		rare = append(rare, logtest.Encode(t, own))
	}
	for _, path := range logtest.Samples(t) {
		counts, adds := map[string]int{}, false
		lines := slices.DeleteFunc(logtest.Lines(t, path), func(line []byte) bool {
			name, err := events.Name(line)
			adds = adds || missing[name] || bytes.Contains(line, []byte("JobFailed"))
			delete(missing, name)
			counts[name]++
			return err != nil || counts[name] > 4 && !bytes.Contains(line, []byte("Exception"))
		})
		if adds {
			logs = append(logs, lines)
		}
	}
	for _, line := range rare {
		name, _ := events.Name(line)
		delete(missing, name)
	}
	if len(missing) > 0 {
		t.Fatalf("no sample has these events: %v", missing)
	}
	return append(logs, slices.Concat(logs[0][:len(logs[0])-1], slices.Repeat(rare, 4)))
}

func TestACredentialInAnyTextReachesNoOutput(t *testing.T) {
	t.Parallel()
	p := &planter{T: t, random: rand.New(rand.NewPCG(1, 3)), fields: []string{"an unknown event"}}
	source, written, out := t.TempDir(), t.TempDir(), t.TempDir()
	var paths []string
	var planted strings.Builder
	// With every text changed, ids no longer match and reasons are unknown. With fewer, the rest of a log keeps its sense.
	for _, chance := range []float64{1, 0.8} {
		for _, lines := range everyEventType(t) {
			id, all := fmt.Sprint("app-", len(paths)), p.plant(lines, chance)
			for _, e := range all {
				if start, ok := e.(*events.ApplicationStart); ok {
					start.AppID = id + start.AppID
				}
			}
			text := logtest.Encode(t, all...)
			planted.Write(text)
			paths = append(paths, logtest.Append(t, filepath.Join(source, id), text))
			p.checkEditor(all)
			p.writeLog(written, id, all)
		}
	}
	if got := p.found(planted.String()); !slices.Equal(got, slices.Sorted(slices.Values(p.fields))) {
		t.Fatalf("the logs hold no credential in %q", slices.DeleteFunc(p.fields, func(f string) bool { return slices.Contains(got, f) }))
	}

	printed := map[string]string{}
	for i, path := range paths {
		other := paths[(i+len(paths)/2)%len(paths)]
		printed["cat"] += p.command("cat", "--redact", path)
		printed["report"] += p.command("report", path) + p.command("report", "--json", path) + p.command("verify", path)
		printed["diff"] += p.command("diff", path, other) + p.command("diff", "--json", path, other)
		printed["convert"] += p.command("convert", "--redact", "--codec", "none", path, filepath.Join(out, "converted"))
	}
	printed["convert"] += readFiles(t, filepath.Join(out, "converted"))
	printed["the listener"] = readFiles(t, written)
	printed["ls"] = p.command("ls", source) + p.command("ls", "--json", source)
	printed["export"] = p.command("export", source, filepath.Join(out, "tables")) + readFiles(t, filepath.Join(out, "tables"))
	printed["NATS"] = p.publish(source)
	p.serve(source, printed)
	for outlet, text := range printed {
		p.check(outlet, text)
	}
}

// checkEditor holds the redaction of decoded events to that of lines. Raw JSON is left out: only lines keep its form.
func (p *planter) checkEditor(all []events.Event) {
	editor := redact.NewEditor(redact.Default())
	for _, e := range all {
		switch e.(type) {
		case *events.Unknown, *events.QueryProgress:
			continue
		}
		line := logtest.Encode(p.T, e)
		got, want := logtest.Encode(p.T, editor.Edit(e)), eventlog.RedactLine(line, redact.Default())
		if !bytes.Equal(got, want) || !bytes.Equal(logtest.Encode(p.T, e), line) {
			p.Fatalf("the editor gives\n%.2000s\nand the line\n%.2000s", got, want)
		}
	}
}

func (p *planter) writeLog(dir, id string, all []events.Event) {
	c := conf.Empty().SetPairs("spark.eventLog.enabled=true", "spark.eventLog.compress=false", "spark.eventLog.dir="+dir)
	config := eventlog.ListenerConfig{AppID: id, Logger: slog.New(slog.DiscardHandler)}
	listener, err := eventlog.NewEventLoggingListener(p.Context(), c, config)
	testkit.Check(p.T, err)
	for _, e := range all {
		listener.OnEvent(e)
	}
	_ = listener.Stop(p.Context()) // it refuses some planted events, as Spark would
}

// publish returns the subject, headers and data of every message in every stream.
func (p *planter) publish(source string) string {
	address := natstest.Start(p.T).URL
	var all strings.Builder
	all.WriteString(p.command("publish", source, "--nats", address))
	js := natstest.JetStream(p.T, address)
	for info := range js.ListStreams(p.Context()).Info() {
		stream, err := js.Stream(p.Context(), info.Config.Name)
		testkit.Check(p.T, err)
		for sequence := uint64(1); sequence <= info.State.LastSeq; sequence++ {
			if m, err := stream.GetMsg(p.Context(), sequence); !errors.Is(err, jetstream.ErrMsgNotFound) {
				testkit.Check(p.T, err)
				fmt.Fprintln(&all, m.Subject, m.Header, string(m.Data))
			}
		}
	}
	return all.String()
}

// serve follows every link of the pages, asks the API about each application, and reads the server's own files.
func (p *planter) serve(source string, shown map[string]string) {
	store := p.TempDir()
	server := startServer(p.T, store, source)
	fetch := func(path string) string {
		body, err := server.fetch(path)
		testkit.Check(p.T, err)
		return body
	}
	natstest.Await(p.T, "the summaries", func() error {
		if fetch("readyz") == "" || !strings.Contains(fetch("api/sparklog/fleet?period=all"), `"pending": 0`) {
			return errors.New("some are pending")
		}
		return nil
	})

	var pages, api, download strings.Builder
	link := regexp.MustCompile(`href="/([^"?#]*)`)
	seen := map[string]bool{"": true}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		path, body := queue[0], fetch(queue[0])
		if strings.HasSuffix(path, "/logs") {
			download.WriteString(unzip(p.T, body))
			const routes = "jobs stages?details=true allexecutors environment sql storage/rdd allmiscellaneousprocess"
			for route := range strings.FieldsSeq(routes) {
				api.WriteString(fetch(strings.TrimSuffix(path, "logs") + route))
			}
			api.WriteString(fetch(strings.Replace(strings.TrimSuffix(path, "logs"), "v1", "sparklog", 1) + "report"))
			continue
		}
		unescaped, _ := url.PathUnescape(path)
		pages.WriteString(unescaped + body)
		for _, match := range link.FindAllStringSubmatch(body, -1) {
			if next := html.UnescapeString(match[1]); !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	shown["the pages"], shown["the download"] = pages.String(), download.String()
	shown["the API"] = api.String() + fetch("api/v1/applications") + fetch("api/sparklog/fleet?period=all") + fetch("api/sparklog/skipped")
	testkit.Check(p.T, server.end(syscall.SIGTERM))
	shown["the server's store"] = readFiles(p.T, store)
}

func unzip(t *testing.T, archive string) string {
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	testkit.Check(t, err)
	return readFS(t, files)
}

func readFiles(t *testing.T, dir string) string { return readFS(t, os.DirFS(dir)) }

// readFS returns the name and content of every file, and for Parquet its values.
func readFS(t *testing.T, files fs.FS) string {
	var all strings.Builder
	testkit.Check(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		all.WriteString(path)
		all.Write(data)
		if err != nil || !strings.HasSuffix(path, ".parquet") {
			return err
		}
		table, rows := parquet.NewReader(bytes.NewReader(data)), make([]parquet.Row, 100)
		for n := 0; err == nil; {
			n, err = table.ReadRows(rows)
			fmt.Fprint(&all, rows[:n])
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}))
	return all.String()
}
