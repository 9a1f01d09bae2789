package bustest_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/events"
)

type greeting struct{ Text string }

func (*greeting) EventName() string { return "com.example.Greeting" }

func ExampleOf() {
	var r bustest.Recorder
	r.OnEvent(&greeting{"hello"})
	r.OnEvent(&events.Gap{Dropped: 3})
	fmt.Println(len(r.Events()), bustest.Of[*greeting](&r)[0].Text)
	// Output: 2 hello
}

func TestBusIsDrainedAndStoppedWhenTheTestEnds(t *testing.T) {
	var b *bus.LiveListenerBus
	var r *bustest.Recorder
	t.Run("inner", func(t *testing.T) {
		b = bustest.New(t, bus.Config{})
		r = bustest.Record(t, b, bus.SharedQueue)
		b.Post(&greeting{})
		bustest.Drain(t, b)
		if len(r.Events()) != 1 {
			t.Errorf("after Drain: %d events", len(r.Events()))
		}
		b.Post(&greeting{})
	})
	if len(r.Events()) != 2 || b.Post(&greeting{}) {
		t.Errorf("after the test: %d events, %+v", len(r.Events()), b.Stats())
	}
}

// spy is a test that keeps its failures and cleanup to itself.
type spy struct {
	testing.TB
	failures string
	cleanup  func()
}

func (s *spy) Cleanup(f func())               { s.cleanup = f }
func (s *spy) Error(args ...any)              { s.failures += fmt.Sprintln(args...) }
func (s *spy) Errorf(format string, a ...any) { s.Error(fmt.Sprintf(format, a...)) }

func TestPanickedAndStuckListenersFailTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &spy{TB: t}
		b := bustest.New(inner, bus.Config{})
		release := make(chan struct{})
		defer close(release)
		for queue, f := range map[string]func(*greeting){
			"a": func(*greeting) { panic("no") },
			"b": func(*greeting) { <-release },
		} {
			if _, err := bus.Subscribe(b, queue, f); err != nil {
				t.Fatal(err)
			}
		}
		b.Post(&greeting{})
		inner.cleanup()
		if !strings.Contains(inner.failures, `"a" panicked`) || !strings.Contains(inner.failures, `"b" has 1 left`) {
			t.Errorf("failures: %s", inner.failures)
		}
	})
}
