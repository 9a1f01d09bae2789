package binenc_test

import (
	"bytes"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/binenc"
	"github.com/sparklog/sparklog/internal/testkit"
)

type sample struct {
	Bool     bool
	Small    int8
	Int      int
	Unsigned uint64
	Short    [2]uint16
	Float    float64
	Text     string
	Bytes    []byte
	Lists    [][]int32
	Map      map[string]*int16
	Empty    []struct{}
}

func roundTrip[T any](t interface{ Fatalf(string, ...any) }, want T) []byte {
	encoded, err := binenc.Marshal(want)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if got, err := binenc.Unmarshal[T](encoded); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v; want %#v", got, err, want)
	}
	return encoded
}

func TestValuesComeBackAndCutOnesAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encoded := roundTrip(t, rapid.Make[sample]().Draw(t, "value"))
		if _, err := binenc.Unmarshal[sample](encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut value was decoded")
		}
	})
}

type tree struct {
	time.Time // whose MarshalBinary must not stand for the whole
	address   netip.Addr
	children  []*tree
}

func TestUnexportedFieldsAndMarshalersSurvive(t *testing.T) {
	roundTrip(t, tree{time.Unix(7, 8).UTC(), netip.MustParseAddr("192.0.2.1"), []*tree{nil, {children: []*tree{}}}})
}

func TestWhatCannotBeSerializedIsRefusedByName(t *testing.T) {
	if _, err := binenc.NewCoder[struct{ Payload any }](); err == nil || !strings.Contains(err.Error(), "field Payload") {
		t.Errorf("an interface: %v", err)
	}
	if _, err := binenc.NewKeyCoder[*int](); err == nil {
		t.Error("a pointer was accepted as a key")
	}
	loop := &tree{}
	loop.children = []*tree{loop, loop}
	if _, err := binenc.Marshal(loop); err == nil || !strings.Contains(err.Error(), "points to itself") {
		t.Errorf("a cycle: %v", err)
	}
}

func TestBothZerosAreOneKey(t *testing.T) {
	coder, _ := binenc.NewKeyCoder[float64]()
	positive, _ := coder.Append(nil, 0)
	if negative, _ := coder.Append(nil, math.Copysign(0, -1)); !bytes.Equal(positive, negative) {
		t.Errorf("% x and % x", positive, negative)
	}
}

func TestValuesWithoutBytesComeBack(t *testing.T) {
	type skipped struct {
		Cache int `serial:"-"`
	}
	roundTrip(t, make([]struct{}, 1000))
	roundTrip(t, map[struct{}]struct{}{{}: {}})
	roundTrip(t, &struct{}{})
	roundTrip(t, make([]skipped, 1000))
}

func TestEachFormatLeavesOutOnlyItsOwnTag(t *testing.T) {
	roundTrip(t, struct {
		Kept complex128 `snapshot:"-"`
	}{1 + 2i})
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(roundTrip(f, rapid.Make[sample]().Example(1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := binenc.Unmarshal[sample](data); err == nil {
			_, err = binenc.Unmarshal[sample](testkit.Must(binenc.Marshal(v)))
			testkit.Check(t, err)
		}
	})
}
