package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// chunkSize is the most that one message carries.
	chunkSize = 128 << 10
	// inFlight is how many chunks one call writes at once.
	inFlight = 8
	// replicaLag is how long a chunk may be missing, because the server that answered is behind, before it counts as lost.
	replicaLag = 2 * time.Second
)

// store is a [block.Store] in a stream that keeps one message for each subject.
//
// A chunk's subject says whose it is and where it lies. So a write can be repeated, a reader
// asks for just the chunks that it needs, and one purge removes a group. NATS's object store
// has no ranged reads, and a Put that runs out of time leaves chunks that nothing names.
type store struct {
	js         jetstream.JetStream
	stream     jetstream.Stream
	name       string
	prefix     string // of every subject
	retryLimit time.Duration
}

func (s *store) subject(o block.Object, offset int64) string {
	return fmt.Sprintf("%s%s.%d.%d", s.prefix, o.Group, o.ID, offset/chunkSize)
}

func (s *session) openStore(ctx context.Context, run string, retryLimit time.Duration) (*store, error) {
	opened := &store{js: s.js, name: s.pool.stream(run), prefix: s.pool.blocks(run), retryLimit: retryLimit}
	return opened, request(ctx, s.retryLimit, func(ctx context.Context) (err error) {
		opened.stream, err = s.js.Stream(ctx, opened.name)
		return err
	})
}

func (s *store) Publish(ctx context.Context, object block.Object, path string) error {
	defer os.Remove(path)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(inFlight)
	for offset := int64(0); offset < info.Size() && writing.Err() == nil; offset += chunkSize {
		writers.Go(func() error {
			chunk := make([]byte, min(info.Size()-offset, chunkSize))
			if _, err := file.ReadAt(chunk, offset); err != nil {
				return err
			}
			return request(writing, s.retryLimit, func(ctx context.Context) error {
				_, err := s.js.Publish(ctx, s.subject(object, offset), chunk)
				return err
			})
		})
	}
	if err := cmp.Or(writers.Wait(), ctx.Err()); err != nil {
		return fmt.Errorf("storing %s in the NATS stream %s: %w", object.Group, s.name, err)
	}
	return nil
}

func (s *store) Open(ctx context.Context, part block.Part) (io.ReadCloser, error) {
	return io.NopCloser(&partReader{ctx: ctx, store: s, left: part}), nil
}

type partReader struct {
	ctx     context.Context
	store   *store
	left    block.Part // what is still to be fetched
	fetched []byte
}

func (r *partReader) Read(b []byte) (int, error) {
	if len(r.fetched) == 0 {
		if r.left.Length == 0 {
			return 0, io.EOF
		}
		subject, from := r.store.subject(r.left.Object, r.left.Offset), r.left.Offset%chunkSize
		length := min(r.left.Length, chunkSize-from)
		chunk, err := r.store.get(r.ctx, subject)
		if err == nil && int64(len(chunk.Data)) < from+length {
			err = errors.New("it is too short")
		}
		if err != nil {
			return 0, fmt.Errorf("reading %s from NATS: %w", subject, err)
		}
		r.fetched = chunk.Data[from : from+length]
		r.left.Offset, r.left.Length = r.left.Offset+length, r.left.Length-length
	}
	n := copy(b, r.fetched)
	r.fetched = r.fetched[n:]
	return n, nil
}

func (s *store) get(ctx context.Context, subject string) (chunk *jetstream.RawStreamMsg, err error) {
	var missingSince time.Time
	err = request(ctx, s.retryLimit, func(ctx context.Context) (err error) {
		if chunk, err = s.stream.GetLastMsgForSubject(ctx, subject); !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		if missingSince = cmp.Or(missingSince, time.Now()); time.Since(missingSince) > replicaLag {
			return retry.Permanent(err)
		}
		return errors.New("it is missing")
	})
	return chunk, err
}

func (s *store) Remove(ctx context.Context, group string) error {
	err := request(ctx, s.retryLimit, func(ctx context.Context) error {
		return s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.prefix+group+".>"))
	})
	if err != nil {
		return fmt.Errorf("removing %s from the NATS stream %s: %w", group, s.name, err)
	}
	return nil
}
