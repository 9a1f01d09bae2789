package apps_test

import (
	"testing"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/status"
)

func TestWorkIsKeptOnlyOnceNoMoreEventsWillCome(t *testing.T) {
	opened, calls := &apps.Opened{Derived: new(apps.Derived)}, 0
	derive := func() int { return apps.Derive(opened, nil, func(*status.App) int { calls++; return calls }) }
	running := [2]int{derive(), derive()}
	opened.Final = true
	if final := [2]int{derive(), derive()}; running != [2]int{1, 2} || final != [2]int{3, 3} {
		t.Errorf("while it runs %v, and then %v", running, final)
	}
	if other := apps.Derive(opened, nil, func(*status.App) string { return "other" }); other != "other" {
		t.Errorf("work of another type gave %q", other)
	}
}
