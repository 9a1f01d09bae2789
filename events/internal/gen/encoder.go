package main

import (
	"fmt"
	"strings"
)

func writeEncoder(out *output, s *schema) {
	out.line("import (\n\"cmp\"\n\"strconv\"\n\n\"github.com/sparklog/sparklog/internal/text/jsonstr\"\n)\n")
	out.line("func appendBuiltin(b []byte, e Event) ([]byte, bool) {\nswitch e := e.(type) {")
	var pointers []string
	for _, o := range s.events() {
		out.line("case *%s:\nreturn append%[1]s(b, e), true", o.name)
		pointers = append(pointers, "*"+o.name)
	}
	out.line("}\nreturn b, false\n}\n")
	out.line("func isBuiltin(e Event) bool {\nswitch e.(type) {\ncase %s:\nreturn true\n}\nreturn false\n}\n",
		strings.Join(pointers, ",\n"))
	for _, o := range s.objects {
		writeAppendObject(out, o)
	}
}

// writeAppendObject relies on a struct's first field being always written.
func writeAppendObject(out *output, o *object) {
	out.line("func append%s(b []byte, v *%[1]s) []byte {", o.name)
	before := "{"
	if o.eventName != "" {
		before = fmt.Sprintf(`{"Event":%q,`, o.eventName)
	}
	for _, f := range o.fields {
		value, typ := "v."+f.name, f.typ
		var conditions []string
		if when := o.condition(f); when != "" {
			conditions = append(conditions, "("+when+")")
		}
		if f.OmitZero {
			conditions = append(conditions, nonZero(value, typ))
			if inner, ok := typ.optional(); ok {
				value, typ = value+".Value", inner
			}
		}
		if typ == "string" && f.Default != "" {
			value = fmt.Sprintf("cmp.Or(%s, %q)", value, f.Default)
		}
		code := fmt.Sprintf("b = append(b, `%s%q:`...)\n%s", before, f.Key, appendValue(value, typ))
		if conditions != nil {
			code = fmt.Sprintf("if %s {\n%s\n}", strings.Join(conditions, " && "), code)
		}
		out.line("%s", code)
		before = ","
	}
	out.line("return append(b, '}')\n}\n")
}

func nonZero(value string, typ typeName) string {
	if _, ok := typ.mapped(); ok {
		return value + " != nil"
	}
	if _, ok := typ.optional(); ok {
		return value + ".Valid"
	}
	if typ == "string" {
		return value + ` != ""`
	}
	return "!" + value + ".IsZero()"
}

// appendValue returns the statement that appends value to b.
func appendValue(value string, typ typeName) string {
	if inner, ok := typ.optional(); ok {
		return fmt.Sprintf("if %s.Valid {\n%s\n} else {\nb = append(b, `null`...)\n}", value, appendValue(value+".Value", inner))
	}
	if inner, ok := typ.list(); ok {
		return fmt.Sprintf("b = appendList(b, %s, %s)", value, appendFunc(inner))
	}
	if inner, ok := typ.mapped(); ok {
		return fmt.Sprintf("b = appendMap(b, %s, %s)", value, appendFunc(inner))
	}
	switch typ {
	case "int", "int64":
		return fmt.Sprintf("b = appendInt(b, %s)", value)
	case "bool":
		return fmt.Sprintf("b = strconv.AppendBool(b, %s)", value)
	case "string":
		return fmt.Sprintf("b = jsonstr.Append(b, %s)", value)
	}
	return fmt.Sprintf("b = append%s(b, &%s)", typ.title(), value)
}

func appendFunc(typ typeName) string {
	if typ.basic() {
		return fmt.Sprintf("func(b []byte, v *%s) []byte {\n%s\nreturn b\n}", typ, appendValue("*v", typ))
	}
	return "append" + typ.title()
}
