package binenc

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

type sample struct {
	Flag   bool
	Number int64
	Text   string
	Small  int8
	Points []struct{ X, Y int32 }
	Lists  [2][]string
	ByName map[string][]uint16
	Next   *struct{ Text string }
}

type wrapped struct {
	sample
	self    *wrapped
	skipped int `snapshot:"-"`
}

func saved[T any](t interface{ Fatal(...any) }, v *T) []byte {
	var b bytes.Buffer
	if err := Write(&b, v); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestValuesComeBackAndNoCutOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := wrapped{rapid.Make[sample]().Draw(t, "outer"), &wrapped{sample: rapid.Make[sample]().Draw(t, "inner")}, 7}
		data := saved(t, &want)
		want.skipped = 0
		if got, err := Read[wrapped](bytes.NewReader(data), int64(len(data))); err != nil || !reflect.DeepEqual(*got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
		cut := data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]
		if _, err := Read[wrapped](bytes.NewReader(cut), int64(len(cut))); err == nil {
			t.Fatal("a cut value was read")
		}
	})
}

func TestAnotherLayoutIsRefused(t *testing.T) {
	data := saved(t, &struct{ A, B int }{})
	if _, err := Read[struct{ B, A int }](bytes.NewReader(data), int64(len(data))); !errors.Is(err, ErrForeign) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(saved(f, &wrapped{self: &wrapped{sample: rapid.Make[sample]().Example(1)}, sample: rapid.Make[sample]().Example(2)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := Read[wrapped](bytes.NewReader(data), int64(len(data))); err == nil {
			again := saved(t, v)
			if _, err := Read[wrapped](bytes.NewReader(again), int64(len(again))); err != nil {
				t.Error(err)
			}
		}
	})
}
