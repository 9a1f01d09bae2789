package events

import (
	"fmt"
	"reflect"
	"sync"
)

var registry sync.Map // event name → reflect.Type of the pointer

// Register makes [Decode] return a *T for lines that carry T's event name.
// T's fields are read and written by encoding/json. Real Spark skips the event
// as long as its name is not that of a class which Spark can load.
//
// Register panics if the name is empty or belongs to another type.
func Register[T any, P interface {
	*T
	Event
}]() {
	name, typ := P(new(T)).EventName(), reflect.TypeFor[P]()
	if name == "" {
		panic(fmt.Sprintf("events: %v has no name", typ))
	}
	if builtin := newBuiltin(name); builtin != nil {
		panic(fmt.Sprintf("events: %v takes the name of %T", typ, builtin))
	}
	if other, _ := registry.LoadOrStore(name, typ); other != typ {
		panic(fmt.Sprintf("events: %v and %v are both named %q", typ, other, name))
	}
}

// Registered reports whether [Decode] gives back e's own type for e's line.
func Registered(e Event) bool {
	typ, taken := registry.Load(e.EventName())
	if _, ok := e.(*Unknown); ok {
		return !taken && newBuiltin(e.EventName()) == nil
	}
	return isBuiltin(e) || typ == reflect.TypeOf(e)
}

func newRegistered(name string) Event {
	typ, ok := registry.Load(name)
	if !ok {
		return nil
	}
	return reflect.New(typ.(reflect.Type).Elem()).Interface().(Event)
}
