// Package tag reads the struct tags of event types, for the generator and the
// general decoder alike. Package events describes them.
package tag

import (
	"reflect"
	"strings"
)

// Options is what a field's tags say.
type Options struct {
	Key      string
	OmitZero bool
	Required bool
	Repeats  bool
	Default  string
	When     []string
}

// Parse reads a field's json and spark tags.
func Parse(tags reflect.StructTag) Options {
	key, rest, _ := strings.Cut(tags.Get("json"), ",")
	options := Options{Key: key, OmitZero: rest == "omitzero"}
	for option := range strings.SplitSeq(tags.Get("spark"), ",") {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "required":
			options.Required = true
		case "repeats":
			options.Repeats = true
		case "default":
			options.Default = value
		case "when":
			options.When = strings.Split(value, "|")
		}
	}
	return options
}
