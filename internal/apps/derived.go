package apps

import (
	"reflect"
	"sync"

	"github.com/sparklog/sparklog/status"
)

// Derived caches the results that were computed from one store, by their type.
type Derived struct{ byType sync.Map }

// Derive returns work(app), where app is o's and is locked for reading. Once no more events will come,
// the result is cached and shared by all callers, so it must not be changed.
func Derive[T any](o *Opened, app *status.App, work func(*status.App) T) T {
	if !o.Final || o.Derived == nil {
		return work(app)
	}
	kept, _ := o.Derived.byType.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(func() T { return work(app) }))
	return kept.(func() T)()
}
