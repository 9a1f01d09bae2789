package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// textTypes have a hand-written method of TextEditor, named after them.
var textTypes = []typeName{"Text", "AccumValue", "json.RawMessage"}

// numberTypes hold no text. A new type must be in one of the two lists, or a struct with tags.
var numberTypes = []typeName{"int", "int64", "bool", "Float", "AccumUpdate", "ExecutorMetrics"}

func writeEditor(out *output, s *schema) {
	out.line("import \"slices\"\n")
	out.line("func (x *TextEditor) event(e Event) Event {\nswitch e := e.(type) {")
	for _, o := range s.events() {
		out.line("case *%s:\nif x.writing {\ne = new(*e)\n}\nx.edit%[1]s(e)\nreturn e", o.name)
	}
	out.line("}\nreturn e\n}\n")

	keys := map[string]bool{`"Event"`: true}
	for _, o := range s.objects {
		out.line("func (x *TextEditor) edit%s(v *%[1]s) {", o.name)
		for _, f := range o.fields {
			keys[strconv.Quote(f.Key)] = true
			if code := editValue("v."+f.name, f.typ, `"", `+strconv.Quote(f.Key)); code != "" {
				out.line("%s", code)
			}
		}
		out.line("}\n")
	}
	out.line("// IsKey reports whether key is that of a field of a built-in event, at any depth.")
	out.line("func IsKey(key string) bool {\nswitch key {\ncase %s:\nreturn true\n}\nreturn false\n}",
		strings.Join(slices.Sorted(maps.Keys(keys)), ",\n"))
}

// editValue returns the statements that edit the texts in value, or "" if it has none. place is the two arguments that say where it stands.
func editValue(value string, typ typeName, place string) string {
	const copyFirst = "if x.writing {\n%[1]s = slices.Clone(%[1]s)\n}\nfor i := range %[1]s {\n%[2]s\n}"
	if inner, ok := typ.optional(); ok {
		return editValue(value+".Value", inner, place)
	}
	if inner, ok := typ.list(); ok {
		if item := editValue(value+"[i]", inner, place); item != "" {
			if inner == "Accumulable" {
				item = fmt.Sprintf("if !x.SkipInternal || !%s[i].Internal {\n%s\n}", value, item)
			}
			return fmt.Sprintf(copyFirst, value, item)
		}
		return ""
	}
	if inner, ok := typ.mapped(); ok {
		object := strings.TrimPrefix(place, `"", `)
		entry := editValue(value+"[i].Value", inner, object+", "+value+"[i].Key")
		return fmt.Sprintf(copyFirst, value, strings.TrimSpace(entry+"\n"+editValue(value+"[i].Key", "string", `"", ""`)))
	}
	switch {
	case typ == "string" && strings.HasPrefix(place, `"", `):
		return fmt.Sprintf("if !x.isKept(%[2]s) {\nx.field(%[1]s, &%[2]s)\n}", strings.TrimPrefix(place, `"", `), value)
	case typ == "string":
		return fmt.Sprintf("x.text(%s, &%s)", place, value)
	case slices.Contains(textTypes, typ):
		return fmt.Sprintf("x.edit%s(%s, &%s)", typ.title(), place, value)
	case slices.Contains(numberTypes, typ):
		return ""
	}
	return fmt.Sprintf("x.edit%s(&%s)", typ.title(), value)
}
