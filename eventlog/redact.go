package eventlog

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/conf"
)

// sectionKeyEnds ends the key of each object that holds properties: a job's, a
// stage's, a query's, and all of the environment's but its classpath. A quote
// inside a JSON string is escaped, so these can only be found at a string's end,
// and the rest of a line, which may be a plan of many megabytes, needs no parsing.
var sectionKeyEnds = [][]byte{[]byte(`Properties"`), []byte(`JVM Information"`), []byte(`modifiedConfigs"`)}

var redactedValue = []byte(`"` + conf.Redacted + `"`)

const jsonSpace = " \t\r\n"

// RedactLine hides the secrets among the properties of one event's JSON, exactly
// as the [EventLoggingListener] does. Nothing else changes: a line with nothing
// to hide, or one already redacted, is itself the result. line is never modified.
//
// A line that is damaged among its properties is cut there, since keys can no
// longer be told from values. A fragment that has lost its start cannot be redacted.
func RedactLine(line []byte, r *conf.Redactor) []byte {
	for _, keyEnd := range sectionKeyEnds {
		edit := lineEdit{line: line}
		for at := nextSection(line, 0, keyEnd); at >= 0; at = nextSection(line, at, keyEnd) {
			at = edit.redactSection(at, r)
		}
		line = edit.result()
	}
	return line
}

// nextSection returns where the next object whose key ends in keyEnd starts, or -1.
func nextSection(line []byte, from int, keyEnd []byte) int {
	rest := line[from:]
	for {
		var found bool
		if _, rest, found = bytes.Cut(rest, keyEnd); !found {
			return -1
		}
		value, isKey := bytes.CutPrefix(bytes.TrimLeft(rest, jsonSpace), []byte(":"))
		if value = bytes.TrimLeft(value, jsonSpace); isKey && bytes.HasPrefix(value, []byte("{")) {
			return len(line) - len(value)
		}
	}
}

// lineEdit replaces parts of a line from left to right, and copies it only if it must.
type lineEdit struct {
	line   []byte
	edited []byte // stands for line[:done]
	done   int
}

func (e *lineEdit) replace(start, end int, with []byte) {
	e.edited = append(append(e.edited, e.line[e.done:start]...), with...)
	e.done = end
}

func (e *lineEdit) result() []byte {
	if e.done == 0 {
		return e.line
	}
	return append(e.edited, e.line[e.done:]...)
}

// redactSection redacts the object at line[start:], and returns where its members end.
func (e *lineEdit) redactSection(start int, r *conf.Redactor) int {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(e.line[start:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	offset := func() int { return start + int(decoder.InputOffset()) }
	// The decoder's own slices do not outlive its next call.
	next := func() ([]byte, error) {
		token, err := decoder.ReadValue()
		return e.line[offset()-len(token) : offset()], err
	}
	_, _ = decoder.ReadToken() // the brace that nextSection found
	for decoder.PeekKind() != '}' {
		intact := offset()
		key, keyErr := next()
		value, valueErr := next()
		if keyErr != nil || valueErr != nil {
			e.replace(intact, len(e.line), nil)
			return len(e.line)
		}
		if isSecret(key, value, r) {
			e.replace(offset()-len(value), offset(), redactedValue)
		}
	}
	return offset()
}

func isSecret(key, value []byte, r *conf.Redactor) bool {
	if bytes.Equal(value, redactedValue) {
		return false
	}
	key, value = jsonText(key), jsonText(value)
	return (r.Match(key) || r.Match(value)) && !isExecutionID(key, value)
}

// isExecutionID finds the numbers that tie a job to its query. Spark parses them,
// so a wide pattern that hid them would spoil the log.
func isExecutionID(key, value []byte) bool {
	return (string(key) == "spark.sql.execution.id" || string(key) == "spark.sql.execution.root.id") &&
		len(bytes.Trim(value, "0123456789")) == 0
}

// jsonText returns what a JSON string says, and any other value as it is written.
func jsonText(value []byte) []byte {
	if !bytes.HasPrefix(value, []byte(`"`)) {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it replaces invalid UTF-8, the only fault possible here
	return text
}
