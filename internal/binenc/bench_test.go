package binenc_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"testing"

	"github.com/sparklog/sparklog/internal/binenc"
	"github.com/sparklog/sparklog/internal/testkit"
)

type row struct {
	ID, Start, End int64
	Name           string
	Values         []int64
}

func rows() []*row {
	all := make([]*row, 20_000)
	for i := range all {
		n := int64(i)
		all[i] = &row{n, n << 20, n << 21, fmt.Sprint("stage ", i%500), []int64{n, 2 * n, 3 * n, 4 * n}}
	}
	return all
}

// The package against gob, which uses only reflect.
func BenchmarkLoad(b *testing.B) {
	all := rows()
	var ours, gobs bytes.Buffer
	testkit.Check(b, binenc.Write(&ours, &all), gob.NewEncoder(&gobs).Encode(all))
	b.Run("binenc", func(b *testing.B) {
		for b.Loop() {
			testkit.Must(binenc.Read[[]*row](bytes.NewReader(ours.Bytes()), int64(ours.Len())))
		}
	})
	b.Run("gob", func(b *testing.B) {
		for b.Loop() {
			testkit.Check(b, gob.NewDecoder(bytes.NewReader(gobs.Bytes())).Decode(new([]*row)))
		}
	})
}

func BenchmarkRecordRoundTrip(b *testing.B) {
	record := *rows()[1234]
	b.Run("binenc", func(b *testing.B) {
		coder := testkit.Must(binenc.NewCoder[row]())
		var encoded []byte
		for b.Loop() {
			encoded = testkit.Must(coder.Append(encoded[:0], record))
			testkit.Must(coder.Decode(encoded))
		}
	})
	b.Run("gob", func(b *testing.B) {
		var stream bytes.Buffer
		encoder, decoder := gob.NewEncoder(&stream), gob.NewDecoder(&stream)
		for b.Loop() {
			testkit.Must(0, encoder.Encode(&record))
			testkit.Must(0, decoder.Decode(new(row)))
		}
	})
}
