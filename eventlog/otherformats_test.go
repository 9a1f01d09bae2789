package eventlog_test

import (
	"archive/tar"
	"io"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
)

func tarred(t *testing.T, content string) string {
	var out strings.Builder
	archive := tar.NewWriter(&out)
	testkit.Check(t, archive.WriteHeader(&tar.Header{Name: "app", Size: int64(len(content))}))
	_, err := io.WriteString(archive, content)
	testkit.Check(t, err, archive.Close())
	return out.String()
}

func TestALogSavedInAnotherFormatIsNamed(t *testing.T) {
	clean := notes(1, 3)
	wide := strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	indented := strings.NewReplacer("{", "{\r\n  ", ",", ",\r\n  ", "}", "\r\n}").Replace(clean)
	array := strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",")
	for _, test := range []struct{ content, format string }{
		{"\xff\xfe" + wide, "UTF-16"},
		{"\xfe\xff\x00" + wide, "UTF-16"},
		{wide, "UTF-16"},
		{"\x00" + wide, "UTF-16"},
		{pack(t, codec.Gzip, "\xff\xfe"+wide), "UTF-16"},
		{strings.ReplaceAll(clean, "\n", "\r"), "carriage returns"},
		{indented, "indented JSON"},
		{"\uFEFF" + indented, "indented JSON"},
		{"[" + array + "]", "a JSON array"},
		{"[\n" + array + "\n]\n", "a JSON array"},
		{`{\rtf1\ansi ` + clean, "rich text"},
		{tarred(t, clean), "a tar archive"},
		{pack(t, codec.Gzip, tarred(t, pack(t, codec.LZ4, clean))), "a tar archive"},
	} {
		t.Run(test.format, func(t *testing.T) {
			for _, name := range []string{"app", "app.inprogress"} {
				got := readWhole(t, tree{name: test.content}.asLog(t), 10)
				got.want(t, "", eventlog.ErrNotALog)
				if message := got.end.Error(); !strings.Contains(message, name) || !strings.Contains(message, test.format) {
					t.Error(message)
				}
			}
			got := readWhole(t, tree{"appstatus_a": "", "events_1_a": clean, "events_2_a": test.content, "events_3_a": clean}.asLog(t),
				1000)
			got.want(t, clean+"<foreignPart>\n"+clean, io.EOF)
			if message := got.problems[0].Error(); !strings.HasPrefix(message, "events_2_a: ") || !strings.Contains(message, test.format) {
				t.Error(message)
			}
		})
	}
}
