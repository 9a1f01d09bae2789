package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

// source has, at its nth request, the content and the number of good bytes that state gives.
func source(grows bool, state func(n int) (content []byte, good int)) remote.Source {
	requests := 0
	return remote.Source{Location: "file", Grows: grows, Fetch: func(_ context.Context, offset, _ int64) (remote.Range, error) {
		requests++
		content, good := state(requests)
		rest := content[min(offset, int64(len(content))):]
		body := io.MultiReader(bytes.NewReader(rest[:min(good, len(rest))]), iotest.ErrReader(io.ErrUnexpectedEOF))
		return remote.Range{Body: io.NopCloser(body), Length: int64(len(rest)), Version: strconv.Itoa(len(content))}, nil
	}}
}

func read(s remote.Source, offset, length int64) ([]byte, error) {
	r, err := s.Open(context.Background(), offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func TestAnyRangeSurvivesAnyBreaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SliceOfN(rapid.Byte(), 3000, 3000).Draw(t, "content")
		offset, length := rapid.Int64Range(0, 3100).Draw(t, "offset"), rapid.Int64Range(-1, 3100).Draw(t, "length")
		got, err := read(source(false, func(int) ([]byte, int) { return content, rapid.IntRange(513, 1500).Draw(t, "good") }), offset,
			length)
		want := content[min(offset, 3000):]
		if length >= 0 {
			want = want[:min(length, int64(len(want)))]
		}
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("read %d bytes, want %d; error %v", len(got), len(want), err)
		}
	})
}

func TestGrowthIsToldFromReplacement(t *testing.T) {
	for _, c := range []struct {
		grows bool
		then  string
		want  error
	}{
		{true, "abcdefgh", nil}, {true, "aXcdefgh", remote.ErrReplaced}, {true, "abcd", remote.ErrReplaced},
		{false, "abcdefgh", remote.ErrReplaced},
	} {
		got, err := read(source(c.grows, func(n int) ([]byte, int) {
			if n == 1 {
				return []byte("abcdef"), 3
			}
			return []byte(c.then), 100
		}), 0, -1)
		if !errors.Is(err, c.want) || err == nil && string(got) != "abcdef" {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestADeadConnectionDoesNotPassForTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := read(source(false, func(int) ([]byte, int) { return []byte("abcdef"), 3 }), 0, -1)
		if err == nil || errors.Is(err, io.ErrUnexpectedEOF) || err.Error() != "read file: at byte 3: unexpected EOF" {
			t.Errorf("got %v", err)
		}
		hangsUp := remote.Source{Fetch: func(context.Context, int64, int64) (remote.Range, error) { return remote.Range{}, io.EOF }}
		if _, err := read(hangsUp, 0, -1); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}
