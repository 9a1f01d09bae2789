package pages_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit/apptest"
)

// faults returns the pages of some planted-fault runs, and the address of each.
func faults(t *testing.T, names ...string) (s *fakeProvider, addresses []string) {
	s = &fakeProvider{}
	for _, name := range names {
		addresses = append(addresses, "/history/"+s.add(apptest.Open(t, apptest.Fault(name)).Store).ID+"/")
	}
	return s, addresses
}

func TestAFindingLeadsFromTheOverviewToItsStage(t *testing.T) {
	s, at := faults(t, "skew", "skew-mended")
	page := open(t, s.handler(), open(t, s.handler(), at[0]).link(t, "A few tasks get most of the data"))
	page.says(t, "28% of the run", "Change: Find the hot key", "The critical path")
	if got, want := page.link(t, "Show"), at[0]+"stages/stage/?attempt=0&id=1"; got != want {
		t.Errorf("the evidence is at %s, want %s", got, want)
	}
	open(t, s.handler(), at[1]+"findings/").says(t, "No findings")
}

func TestCompareWithThePreviousRun(t *testing.T) {
	s, at := faults(t, "join-broadcast", "join-shuffled", "skew")
	page := open(t, s.handler(), open(t, s.handler(), at[1]).link(t, "Compare with the previous run"))
	page.says(t, "spark.sql.autoBroadcastJoinThreshold (not set) -1", "BroadcastHashJoin → SortMergeJoin", "In all +7.8 s")
	open(t, s.handler(), page.link(t, "2.2 s")).says(t, "BroadcastHashJoin")

	open(t, s.handler(), at[0]+"compare/").says(t, "No earlier run")
	open(t, s.handler(), at[0]+"compare/?with=nothing").says(t, "No application has that id")
	open(t, s.handler(), at[0]+"compare/?with="+s.list[2].ID).says(t, "Before Application skew")

	openings := 0
	s.refuse = func(context.Context) error {
		openings++
		if openings == 2 {
			return apps.ErrForbidden
		}
		return nil
	}
	if d := get(t, s.handler(), at[1]+"compare/"); d.Code != http.StatusForbidden {
		t.Errorf("with a forbidden baseline, the status is %d", d.Code)
	}
}

func TestFleet(t *testing.T) {
	handler := samples(t).handler()
	page := open(t, handler, "/fleet/?period=all")
	if got, want := page.column("Name"), []string{"sql", "killed", "rdd"}; !slices.Equal(got, want) {
		t.Errorf("recurring names: %v, want %v", got, want)
	}
	if got, want := open(t, handler, page.link(t, "By failures")).column("Name"),
		[]string{"sql", "rdd", "killed"}; !slices.Equal(got, want) {
		t.Errorf("by failures: %v, want %v", got, want)
	}
	open(t, handler, "/fleet/?to=2001-01-01").says(t, "no run to rank")
	if d := get(t, handler, "/fleet/?period=week"); d.Code != http.StatusBadRequest {
		t.Errorf("a bad period gives %d", d.Code)
	}
}
