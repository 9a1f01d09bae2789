package remotetest

import (
	"errors"
	"io"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// BenchmarkRead streams a large file.
func BenchmarkRead(b *testing.B, p Place) {
	const size = 256 << 20
	store, dir := p.Open(b)
	Must(b, store.Mkdir(b.Context(), dir))
	Must(b, Write(b, store, dir+"/large", Noise(size)))
	b.SetBytes(size)
	buf := make([]byte, 256<<10)
	for b.Loop() {
		r, err := store.Open(b.Context(), dir+"/large", 0, storage.ToEnd)
		Must(b, err)
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, buf)
		Must(b, errors.Join(err, r.Close()))
	}
}
