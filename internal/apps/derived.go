package apps

import (
	"reflect"
	"sync"

	"github.com/sparklog/sparklog/status"
)

// Derived holds what has been worked out from one store, by its type.
type Derived struct{ byType sync.Map }

// Derive returns work(app), where app is o's and is held for reading. Once no more events
// will come, the result is kept for all who ask for its type, so nobody may change it.
func Derive[T any](o *Opened, app *status.App, work func(*status.App) T) T {
	if !o.Final || o.Derived == nil {
		return work(app)
	}
	kept, _ := o.Derived.byType.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(func() T { return work(app) }))
	return kept.(func() T)()
}
