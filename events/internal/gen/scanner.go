package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// scannerWriter gathers the state that the scanning functions turn out to need.
type scannerWriter struct {
	*output
	pools map[string]string // field of scanState → item type
	memos map[string]string
	sites int
}

func writeScanner(out *output, s *schema) {
	w := &scannerWriter{output: out, pools: map[string]string{}, memos: map[string]string{}}
	w.line("import \"encoding/json\"\n")

	w.line("// Names returns the names of the events that this package has types for.\nfunc Names() []string {\nreturn []string{")
	for _, o := range s.events() {
		w.line("%q,", o.eventName)
	}
	w.line("}\n}\n")

	w.line("func newBuiltin(name string) Event {\nswitch name {")
	for _, o := range s.events() {
		w.line("case %q:\nreturn new(%s)", o.eventName, o.name)
	}
	w.line("}\nreturn nil\n}\n")

	w.line("func (d *Decoder) scanBuiltin(name, s string) (Event, string) {\nswitch name {")
	for _, o := range s.events() {
		w.line("case %q:\ne := newEvent(d, %s)\nreturn e, d.scan%s(s, e)", o.eventName, w.pool(o.name, o.name), o.name)
	}
	w.line("}\nreturn nil, failed\n}\n")

	for _, o := range s.objects {
		w.writeScanObject(o)
	}

	pools := slices.Sorted(maps.Keys(w.pools))
	w.line("type scanState struct {")
	for _, name := range pools {
		w.line("%s pool[%s]", name, w.pools[name])
	}
	for _, name := range slices.Sorted(maps.Keys(w.memos)) {
		w.line("%s memo[%s]", name, w.memos[name])
	}
	w.line("}\n\nfunc (s *scanState) release() {")
	for _, name := range pools {
		w.line("s.%s.truncate(0)", name)
	}
	w.line("}")
}

func (w *scannerWriter) pool(name, item string) string {
	w.pools["pool"+name] = item
	return "&d.pool" + name
}

// writeScanObject tries each key in Spark's order. A release that orders them
// otherwise costs another pass, and a pass that finds none skips an unknown key.
func (w *scannerWriter) writeScanObject(o *object) {
	first := '{'
	if o.eventName != "" {
		first = ',' // after the name
	}
	w.line("func (d *Decoder) scan%s(s string, v *%[1]s) string {", o.name)
	if o.pooled {
		w.line("*v = %s{}", o.name)
	}
	w.line("sep, seen := byte(%q), uint32(0)\nfor s != failed {\nfound := uint32(0)", first)
	required := 0
	for i, f := range o.fields {
		key := strconv.Quote(f.Key) + ":"
		n := len(key) + 1
		w.line("if len(s) > %d && s[0] == sep%s {", n, compareKey(key))
		w.line("s, sep, found = s[%d:], ',', found|1<<%d\n%s\n}", n, i, w.scanField(o, f))
		if f.Required {
			required |= 1 << i
		}
	}
	w.line("if seen&found != 0 {\nbreak\n}\nseen |= found")
	w.line("if rest, ok := closes(s, sep); ok {")
	if required != 0 {
		w.line("if seen&%#x != %#[1]x {\nbreak\n}", required)
	}
	for i, f := range o.fields {
		if f.Default == "" || f.Required {
			continue
		}
		value, absent := f.Default, fmt.Sprintf("seen&(1<<%d) == 0", i)
		if f.typ == "string" {
			value = strconv.Quote(value)
		}
		if when := o.condition(f); when != "" {
			absent += " && (" + when + ")"
		}
		w.line("if %s {\nv.%s = %s\n}", absent, f.name, value)
	}
	w.line("return rest\n}\nif found == 0 {\ns, sep = d.skipMember(s, sep), ','\n}\n}\nreturn failed\n}\n")
}

// compareKey tests s[1:] in pieces of 16 bytes, which the compiler compares without a call.
func compareKey(key string) (condition string) {
	for at := 0; at < len(key); at += 16 {
		piece := key[at:min(at+16, len(key))]
		condition += fmt.Sprintf(" && s[%d:%d] == `%s`", 1+at, 1+at+len(piece), piece)
	}
	return condition
}

func (w *scannerWriter) scanField(o *object, f field) string {
	target := "v." + f.name
	if f.Repeats {
		w.memos["last"+f.typ.title()] = string(f.typ)
		return fmt.Sprintf("s = d.last%s.scan(d, s, &%s, %s)", f.typ.title(), target, w.scanFunc(f.typ))
	}
	if inner, ok := f.typ.optional(); ok {
		return fmt.Sprintf("if isNull(s) {\ns = s[4:]\n} else {\n%s.Valid = true\n%s\n}", target, w.scanValue(target+".Value", inner))
	}
	if inner, ok := f.typ.list(); ok {
		scan := "scanList"
		if string(inner) == o.name {
			scan = "scanTree"
		}
		return fmt.Sprintf("%s, s = %s(d, s, %s, %s)", target, scan, w.pool(inner.title(), string(inner)), w.scanFunc(inner))
	}
	if inner, ok := f.typ.mapped(); ok {
		pool := w.pool(inner.title()+"Entry", "Entry["+string(inner)+"]")
		return fmt.Sprintf("%s, s = scanMap(d, s, %s, %s)", target, pool, w.scanFunc(inner))
	}
	return w.scanValue(target, f.typ)
}

// scanValue returns the statement that reads target from s.
func (w *scannerWriter) scanValue(target string, typ typeName) string {
	switch {
	case typ == "string":
		w.sites++
		return fmt.Sprintf("%s, s = d.scanString(s, %d)", target, w.sites)
	case typ.basic():
		return fmt.Sprintf("%s, s = scan%s(s)", target, typ.title())
	}
	return fmt.Sprintf("s = d.scan%s(s, &%s)", typ.title(), target)
}

func (w *scannerWriter) scanFunc(typ typeName) string {
	if typ.basic() {
		return fmt.Sprintf("func(d *Decoder, s string, v *%s) string {\n%s\nreturn s\n}", typ, w.scanValue("*v", typ))
	}
	if typ == "Accumulable" || typ == "PlanMetric" { // they have hand-written shortcuts
		return "(*Decoder).scan" + typ.title() + "Item"
	}
	return "(*Decoder).scan" + typ.title()
}
