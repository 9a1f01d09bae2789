package logtest

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// AppendToTexts appends to each text in an event what more returns for its field, which is named as in "TaskInfo.Host".
// It works by reflection, so it finds fields that the generated code might miss. An empty list, map or option gets an element.
func AppendToTexts(e events.Event, more func(field string) string) {
	appendToTexts(reflect.ValueOf(e).Elem(), "", more)
}

func appendToTexts(v reflect.Value, field string, more func(string) string) {
	switch text := v.Addr().Interface().(type) {
	case *string:
		*text += more(field)
	case *events.Text:
		*text = events.TextOf(text.String() + more(field))
	case *events.AccumValue:
		if added := more(field); added != "" {
			*text = events.AccumString(text.String() + added)
		}
	case *json.RawMessage:
		*text, _ = json.Marshal(map[string]string{"value": more(field)}) // strings always encode
	default:
		appendToParts(v, field, more)
	}
}

func appendToParts(v reflect.Value, field string, more func(string) string) {
	switch name := v.Type().Name(); {
	case v.Kind() == reflect.Slice:
		if v.Len() == 0 && field != "PlanNode.Children" && v.Type().Elem().Kind() != reflect.Int {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			appendToTexts(v.Index(i), field, more)
		}
	case strings.HasPrefix(name, "Opt["):
		before := v.Field(0).Interface()
		appendToTexts(v.Field(0), field, more)
		v.Field(1).SetBool(v.Field(1).Bool() || !reflect.DeepEqual(before, v.Field(0).Interface()))
	case strings.HasPrefix(name, "Entry["):
		appendToTexts(v.Field(0), field+" key", more)
		appendToTexts(v.Field(1), field, more)
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				appendToTexts(value, name+"."+f.Name, more)
			}
		}
	}
}
