//go:build unix

package faults

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// A storedLog is one log, to be read again and again with different damage.
type storedLog struct {
	codec        codec.Codec
	pieces       [][]byte // the text, with a flush after each
	text, stored []byte
	ends         []int // of the pieces, in stored

	store  *storagetest.Memory
	buffer []byte
}

// forEachCodec gives a log whose middle piece, at full size, is longer than an lz4, snappy or zstd block.
func forEachCodec(t *testing.T, test func(*testing.T, *storedLog)) {
	pieces := [][]byte{
		logtest.Encode(t, logtest.Start("app", 1)...),
		logtest.Encode(t, logtest.Job(0, sized(0, 2, 20), 1)...),
		logtest.Encode(t, &events.ApplicationEnd{Time: 30}),
	}
	for _, c := range everyCodec {
		t.Run(c.String(), func(t *testing.T) {
			pieces := slices.Clone(pieces)
			if c == codec.Zstd {
				pieces[1] = slices.Concat(logtest.Encode(t, padding(sized(0, 0, 120<<10))), pieces[1])
			}
			s := &storedLog{
				codec: c, pieces: pieces, text: bytes.Join(pieces, nil), store: storagetest.NewMemory(t), buffer: make([]byte, 256<<10),
			}
			s.stored, s.ends = logtest.Pack(t, c, pieces...)
			test(t, s)
		})
	}
}

// read returns the lines of a file that holds stored, and whether any loss was reported.
func (s *storedLog) read(t *testing.T, stored []byte, inProgress bool) (text []byte, reported bool) {
	name := eventlog.Name{Base: "/app" + s.codec.Suffix(), InProgress: inProgress}.String()
	log, err := eventlog.OpenLog(t.Context(), put(t, s.store, name, stored), nil)
	testkit.Check(t, err)
	reader := log.NewReader(t.Context())
	defer func() { testkit.Check(t, reader.Close(), log.Close(), s.store.Remove(t.Context(), name)) }()
	for {
		chunk, err := reader.Read(s.buffer)
		switch {
		case errors.Is(err, eventlog.ErrNotALog):
			return text, true
		case errors.Is(err, io.EOF) || inProgress && errors.Is(err, eventlog.ErrNoMoreYet):
			return text, reported
		}
		testkit.Check(t, err)
		text, reported = append(text, chunk.Data...), reported || len(chunk.Problems) > 0
	}
}

func TestALogCutAtAnyByteReadsAsAPrefix(t *testing.T) {
	forEachCodec(t, func(t *testing.T, s *storedLog) {
		flushed, next := 0, 0
		for cut := range len(s.stored) {
			if next < len(s.ends) && cut == s.ends[next] {
				flushed, next = flushed+len(s.pieces[next]), next+1
			}
			if text, reported := s.read(t, s.stored[:cut], true); !bytes.HasPrefix(s.text, text) || len(text) < flushed || reported {
				t.Fatalf("in progress, cut at %d: %d bytes of which %d were flushed; a loss is reported: %v", cut, len(text), flushed,
					reported)
			}
			// A finished file's last line needs no line feed. Half a line is no event, and a replay reports it.
			text, _ := s.read(t, s.stored[:cut], false)
			if !bytes.HasPrefix(s.text, bytes.TrimSuffix(text, []byte("\n"))) || len(text) < flushed {
				t.Fatalf("finished, cut at %d: %d bytes of which %d were flushed", cut, len(text), flushed)
			}
		}
		t.Logf("%d cuts, each under both names", len(s.stored))
	})
}

func TestAFlippedBitGivesNoWrongLineWhereThereAreChecksums(t *testing.T) {
	forEachCodec(t, func(t *testing.T, s *storedLog) {
		flips, unreported := 0, 0
		for bit := 0; bit < 8*len(s.stored); bit += sized(9, 3, 1) {
			stored := slices.Clone(s.stored)
			stored[bit/8] ^= 1 << (bit % 8)
			text, reported := s.read(t, stored, false)
			flips++
			if !reported && !bytes.Equal(text, s.text) {
				unreported++
			}
			if s.codec != codec.Zstd && s.codec != codec.LZ4 {
				continue
			}
			growing, _ := s.read(t, stored, true)
			for line := range bytes.Lines(slices.Concat(text, growing)) {
				if unreported > 0 || !bytes.Contains(s.text, line) {
					t.Fatalf("bit %d of byte %d: a wrong line, or a loss with no report: %q", bit%8, bit/8, line)
				}
			}
		}
		t.Logf("%d flips, of which %d change the text with no report from the reader", flips, unreported)
	})
}
