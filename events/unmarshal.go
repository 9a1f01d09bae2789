package events

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events/internal/tag"
)

// lenient accepts what real logs hold: Spark 2 wrote the JVM's default charset.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// unmarshal is the general path: it reads any valid JSON, and says what is wrong with the rest.
func unmarshal(line []byte) (Event, error) {
	name, err := checkedName(line)
	if err != nil {
		return nil, err
	}
	e := newBuiltin(name)
	if e != nil {
		err = unmarshalBuiltin(line, e)
	} else if e = newRegistered(name); e != nil {
		err = stdjson.Unmarshal(line, e)
	} else {
		e = &Unknown{Name: name, JSON: bytes.Clone(line)}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return e, nil
}

// checkedName returns the event's name if the whole line is a JSON object that has one.
func checkedName(line []byte) (string, error) {
	var head struct{ Event string }
	if err := json.Unmarshal(line, &head, lenient); err != nil {
		return "", explain(err)
	}
	if name, _, ok := cutName(view(line)); ok {
		return strings.Clone(name), nil // even if a field of the event is called Event too
	}
	if head.Event == "" {
		return "", errors.New(`missing key "Event"`)
	}
	return head.Event, nil
}

func unmarshalBuiltin(line []byte, e Event) error {
	if err := json.Unmarshal(line, e, lenient); err != nil {
		return explain(err)
	}
	var tree any
	if err := json.Unmarshal(line, &tree, lenient, json.WithUnmarshalers(skipNumbers)); err != nil {
		return explain(err)
	}
	return complete(reflect.ValueOf(e).Elem(), tree)
}

// skipNumbers keeps a number too large for a float64, in a key that we ignore, from being an error.
var skipNumbers = json.UnmarshalFromFunc(func(in *jsontext.Decoder, _ *any) error {
	if in.PeekKind() == '0' {
		return in.SkipValue()
	}
	return errors.ErrUnsupported
})

// complete applies the spark tags to v, which was decoded from tree.
func complete(v reflect.Value, tree any) error {
	switch tree := tree.(type) {
	case []any:
		for i := 0; v.Kind() == reflect.Slice && i < min(len(tree), v.Len()); i++ {
			if err := complete(v.Index(i), tree[i]); err != nil {
				return err
			}
		}
	case map[string]any:
		switch name := v.Type().Name(); {
		case strings.HasPrefix(name, "Opt["):
			return complete(v.Field(0), tree)
		case strings.HasPrefix(name, "Map["):
			for _, entry := range v.Seq2() {
				if err := complete(entry.Field(1), tree[entry.Field(0).String()]); err != nil {
					return err
				}
			}
		case v.Kind() == reflect.Struct:
			return completeFields(v, tree)
		}
	case nil:
		if v.Kind() == reflect.Struct { // null in place of an object lacks every key
			return completeFields(v, nil)
		}
	}
	return nil
}

func completeFields(v reflect.Value, object map[string]any) error {
	for field, value := range v.Fields() {
		options := tag.Parse(field.Tag)
		member, present := object[options.Key]
		switch {
		case options.Key == "":
		case present:
			if err := complete(value, member); err != nil {
				return err
			}
		case options.Required:
			return fmt.Errorf("missing key %q", options.Key)
		case options.Default == "" || options.When != nil && !slices.Contains(options.When, v.Field(0).String()):
		case value.Kind() == reflect.String:
			value.SetString(options.Default)
		default:
			if err := json.Unmarshal([]byte(options.Default), value.Addr().Interface()); err != nil {
				return err
			}
		}
	}
	return nil
}

// explain rewords the library's error in terms of the line rather than of Go types.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case semantic.JSONPointer == "" && semantic.ByteOffset == 0 && semantic.Err == nil:
		return fmt.Errorf("want an object, found %v", semantic.JSONKind)
	case errors.Is(semantic.Err, strconv.ErrSyntax) && semantic.JSONKind == '0':
		return fmt.Errorf("key %.80q: want a whole number, found %.40s", semantic.JSONPointer.LastToken(), semantic.JSONValue)
	case semantic.Err != nil:
		return fmt.Errorf("key %.80q: %w", semantic.JSONPointer.LastToken(), explain(semantic.Err))
	}
	return fmt.Errorf("key %.80q: want %v, found %v", semantic.JSONPointer.LastToken(), semantic.GoType.Kind(), semantic.JSONKind)
}
