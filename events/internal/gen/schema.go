package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events/internal/tag"
)

// schema is every event type, and every struct that one contains.
type schema struct {
	objects []*object
	byName  map[string]*object
}

type object struct {
	name      string
	eventName string // empty unless it is an event
	pooled    bool   // it is scanned into reused memory: an event, or an item of a list or map
	fields    []field
}

type field struct {
	name string
	typ  typeName
	tag.Options
}

// typeName is a type as the source spells it.
type typeName string

// element returns T if t is prefix, T and suffix.
func (t typeName) element(prefix, suffix string) (typeName, bool) {
	inner, ok := strings.CutPrefix(strings.Replace(string(t), "Properties", "Map[string]", 1), prefix)
	return typeName(strings.TrimSuffix(inner, suffix)), ok
}

func (t typeName) list() (typeName, bool)     { return t.element("[]", "") }
func (t typeName) optional() (typeName, bool) { return t.element("Opt[", "]") }
func (t typeName) mapped() (typeName, bool)   { return t.element("Map[", "]") }

func (t typeName) innermost() typeName {
	for _, unwrap := range []func() (typeName, bool){t.list, t.optional, t.mapped} {
		if inner, ok := unwrap(); ok {
			return inner
		}
	}
	return t
}

// title is the type's part in a function's name.
func (t typeName) title() string {
	name := strings.TrimPrefix(string(t), "json.")
	return strings.ToUpper(name[:1]) + name[1:]
}

func (t typeName) basic() bool { return t == "int" || t == "int64" || t == "bool" || t == "string" }

// condition is the Go expression under which f belongs to o, or "".
func (o *object) condition(f field) string {
	var cases []string
	for _, value := range f.When {
		cases = append(cases, fmt.Sprintf("v.%s == %q", o.fields[0].name, value))
	}
	return strings.Join(cases, " || ")
}

func (s *schema) events() []*object {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o *object) bool { return o.eventName == "" })
}

func readSchema(dir string) (*schema, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	declared := map[string]ast.Expr{}
	var roots [][2]string
	for _, path := range paths {
		if strings.HasSuffix(path, "_gen.go") || strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				declared[node.Name.Name] = node.Type
			case *ast.FuncDecl:
				if typ, name, ok := constantEventName(node); ok {
					roots = append(roots, [2]string{typ, name})
				}
			}
		}
	}
	s := &schema{byName: map[string]*object{}}
	for _, root := range roots {
		s.add(root[0], declared)
		s.byName[root[0]].eventName, s.byName[root[0]].pooled = root[1], true
	}
	return s, nil
}

// constantEventName recognises: func (*T) EventName() string { return "name" }.
func constantEventName(fn *ast.FuncDecl) (typ, name string, ok bool) {
	if fn.Name.Name != "EventName" || fn.Recv == nil {
		return "", "", false
	}
	literal, ok := fn.Body.List[0].(*ast.ReturnStmt).Results[0].(*ast.BasicLit)
	if !ok {
		return "", "", false
	}
	name, err := strconv.Unquote(literal.Value)
	return strings.TrimPrefix(types.ExprString(fn.Recv.List[0].Type), "*"), name, err == nil
}

// add takes in a struct with tagged fields. Other types have hand-written codecs.
func (s *schema) add(name string, declared map[string]ast.Expr) {
	definition := declared[name]
	if other, ok := definition.(*ast.Ident); ok {
		definition = declared[other.Name]
	}
	body, ok := definition.(*ast.StructType)
	if !ok || body.Fields.List[0].Tag == nil || s.byName[name] != nil {
		return
	}
	o := &object{name: name}
	s.byName[name], s.objects = o, append(s.objects, o)
	for _, f := range body.Fields.List {
		typ := typeName(types.ExprString(f.Type))
		o.fields = append(o.fields, field{f.Names[0].Name, typ, tag.Parse(reflect.StructTag(strings.Trim(f.Tag.Value, "`")))})
		s.add(string(typ.innermost()), declared)
		_, optional := typ.optional()
		if inner := s.byName[string(typ.innermost())]; inner != nil && typ != typ.innermost() && !optional {
			inner.pooled = true
		}
	}
}
