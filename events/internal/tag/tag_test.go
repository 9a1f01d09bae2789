package tag

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	got := Parse(`json:"Kill Reason,omitzero" spark:"required,repeats,when=A|B,default=unknown reason"`)
	want := Options{Key: "Kill Reason", OmitZero: true, Required: true, Repeats: true, Default: "unknown reason", When: []string{"A", "B"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
