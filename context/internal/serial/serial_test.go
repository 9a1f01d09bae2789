package serial_test

import (
	"bytes"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/context/internal/serial"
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
	encoded, err := serial.Marshal(want)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if got, err := serial.Unmarshal[T](encoded); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v; want %#v", got, err, want)
	}
	return encoded
}

func TestValuesComeBackAndCutOnesAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encoded := roundTrip(t, rapid.Make[sample]().Draw(t, "value"))
		if _, err := serial.Unmarshal[sample](encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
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

func TestWhatCannotTravelIsRefusedByName(t *testing.T) {
	if _, err := serial.NewCoder[struct{ Payload any }](); err == nil || !strings.Contains(err.Error(), "field Payload") {
		t.Errorf("an interface: %v", err)
	}
	if _, err := serial.NewKeyCoder[*int](); err == nil {
		t.Error("a pointer was accepted as a key")
	}
	loop := &tree{}
	loop.children = []*tree{loop, loop}
	if _, err := serial.Marshal(loop); err == nil || !strings.Contains(err.Error(), "points to itself") {
		t.Errorf("a cycle: %v", err)
	}
}

func TestBothZerosAreOneKey(t *testing.T) {
	coder, _ := serial.NewKeyCoder[float64]()
	positive, _ := coder.Append(nil, 0)
	if negative, _ := coder.Append(nil, math.Copysign(0, -1)); !bytes.Equal(positive, negative) {
		t.Errorf("% x and % x", positive, negative)
	}
}
