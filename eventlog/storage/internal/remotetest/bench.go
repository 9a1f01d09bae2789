package remotetest

import (
	"io"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
)

// BenchmarkRead streams a large file.
func BenchmarkRead(b *testing.B, p Place) {
	const size = 256 << 20
	store, dir := p.Open(b)
	testkit.Check(b, store.Mkdir(b.Context(), dir))
	testkit.Check(b, Write(b, store, dir+"/large", Noise(size)))
	b.SetBytes(size)
	buf := make([]byte, 256<<10)
	for b.Loop() {
		r, err := store.Open(b.Context(), dir+"/large", 0, storage.ToEnd)
		testkit.Check(b, err)
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, buf)
		testkit.Check(b, err, r.Close())
	}
}
