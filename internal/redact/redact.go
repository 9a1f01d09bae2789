// Package redact hides the secrets in events, whether they are lines of JSON or decoded.
// Both forms go through one function, so every outlet shows the same text.
package redact

import (
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/redact/credential"
)

// NewEditor returns an editor that redacts events.
func NewEditor(r *conf.Redactor) *events.TextEditor {
	editor := &events.TextEditor{Shortest: 1, Rewrite: func(object, key, text string) string { return Value(r, object, key, text) }}
	if r.Fingerprint() == Default().Fingerprint() {
		editor.Shortest = len("pwd=x")
	}
	return editor
}

// Default returns the Redactor of default settings.
var Default = sync.OnceValue(func() *conf.Redactor {
	r, _ := conf.RedactionRegex.Get(nil) // a default is always valid
	return r
})

// Value redacts the string that has key in the JSON object named object.
func Value(r *conf.Redactor, object, key, text string) string {
	switch {
	case holdsSettings(object):
		return r.Redact(key, text)
	case isParsed(key, text):
		return credential.Hide(text, credential.Find(text))
	case events.IsKey(key) || object == "Classpath Entries":
		return plainText(r, text)
	}
	return foreignValue(r, object, key, text)
}

// foreignValue redacts a string whose key is not of the built-in events: one of a map, or of an event that is not known here.
func foreignValue(r *conf.Redactor, object, key, text string) string {
	switch {
	case holdsSettings(object):
		return r.Redact(key, text)
	case key != "" && (r.Match([]byte(key)) || credential.IsSetting(key, text) || credential.IsSetting(object, text)):
		return conf.Redacted
	}
	return plainText(r, text)
}

func plainText(r *conf.Redactor, text string) string {
	if strings.HasPrefix(text, `{"`) && r.MayRedact([]byte(text)) && jsontext.Value(text).IsValid(lenient) {
		return string(Line([]byte(text), r)) // an RDD's scope or a stream's offsets, which must stay JSON
	}
	return r.RedactText(text)
}

// holdsSettings is true of the objects in which, as in Spark, a match in a value hides all of it.
func holdsSettings(object string) bool {
	return strings.HasSuffix(object, "Properties") || object == "JVM Information" || object == "modifiedConfigs"
}

// isParsed is true of the ids, names and numbers that Spark and sparklog parse.
// The user's patterns are kept from them, since a wide one would spoil the log.
func isParsed(key, text string) bool {
	switch key {
	case "Event", "Spark Version", "App ID", "App Attempt ID", "User", "Executor ID", "executorId", "Block ID", "id", "runId",
		"timestamp", "Task Type", "Reason", "Result", "Locality", "DeterministicLevel", "Metadata", "metricType":
		return true
	case "Name":
		return strings.HasPrefix(text, events.TaskMetricPrefix)
	case "Update", "Value":
		_, isNumber := events.AccumString(text).Int64()
		return isNumber
	}
	return false
}
