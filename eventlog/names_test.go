package eventlog_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/eventlog"
)

func TestNamesAreSparks(t *testing.T) {
	for name, want := range map[string]eventlog.Name{
		"local-1":                      {Base: "local-1"},
		"app_1_2.lz4.inprogress":       {Base: "app_1_2", Codec: "lz4", InProgress: true},
		"eventlog_v2_app_1":            {Kind: eventlog.RollingDir, Base: "app_1"},
		"events_12_app_1.zstd":         {Kind: eventlog.RollingPart, Index: 12, Base: "app_1", Codec: "zstd"},
		"events_3_app.snappy.compact":  {Kind: eventlog.RollingPart, Index: 3, Base: "app", Codec: "snappy", Compacted: true},
		"appstatus_app_1.inprogress":   {Kind: eventlog.StatusMarker, Base: "app_1", InProgress: true},
		"events_x_app":                 {Base: "events_x_app"},
		"events_99999999999999999999_": {Base: "events_99999999999999999999_"},
	} {
		if got := eventlog.ParseName(name); got != want || want.String() != name {
			t.Errorf("%s parses as %#v, want %#v, which formats as %s", name, got, want, want)
		}
	}
}

func TestBaseNameIsSafeInAPath(t *testing.T) {
	got := eventlog.BaseName(`../My App:${x}'"`+"\\\n", "A.1")
	if want := "__-my-app-__x___--_a_1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnyNameFormatsAsItWasParsed(t *testing.T) {
	pieces := []string{"events_", "appstatus_", "eventlog_v2_", "0", "1", "-", "_", ".", "a", ".lz4", ".compact", ".inprogress"}
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 7).Draw(t, "pieces"), "")
		if got := eventlog.ParseName(name).String(); got != name {
			t.Fatalf("%q came back as %q", name, got)
		}
	})
}
