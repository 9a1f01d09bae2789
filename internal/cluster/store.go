package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/internal/block"
	"github.com/sparklog/sparklog/internal/executor"
)

const (
	// chunkSize is the most that one message carries.
	chunkSize = 128 << 10
	// inFlight is how many objects one call writes or removes at once.
	inFlight = 8
	// replicaLag is how long an object may be missing, because the server that answered is behind, before it counts as lost.
	replicaLag = 2 * time.Second
)

// store is a [block.Store] in a NATS object store.
//
// That has no ranged reads, and its Get makes a consumer, which takes a cluster a round of
// consensus. So a file becomes a row of objects of one chunk each, and a reader asks for
// just the chunks that it needs, at the subjects that the object store's format gives them.
type store struct {
	bucket   string
	objects  jetstream.ObjectStore
	stream   jetstream.Stream
	patience time.Duration
}

func objectStream(bucket string) string { return "OBJ_" + bucket }

func (s *store) chunkSubject(info *jetstream.ObjectInfo) string {
	return "$O." + s.bucket + ".C." + info.NUID
}

func (s *store) infoSubject(info *jetstream.ObjectInfo) string {
	return "$O." + s.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(info.Name))
}

func objectName(o block.Object, offset int64) string {
	return fmt.Sprintf("%s/%d/%d", o.Group, o.ID, offset/chunkSize)
}

func (s *session) openStore(ctx context.Context, run string, patience time.Duration) (*store, error) {
	opened := &store{bucket: s.pool.bucket(run), patience: patience}
	return opened, persist(ctx, s.patience, func(ctx context.Context) (err error) {
		if opened.objects, err = s.js.ObjectStore(ctx, opened.bucket); err == nil {
			opened.stream, err = s.js.Stream(ctx, objectStream(opened.bucket))
		}
		return err
	})
}

func (s *store) Publish(ctx context.Context, object block.Object, path string, lengths []int64) error {
	defer os.Remove(path)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var size int64
	for _, length := range lengths {
		size += length
	}
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(inFlight)
	for offset := int64(0); offset < size && writing.Err() == nil; offset += chunkSize {
		writers.Go(func() error {
			length := min(size-offset, chunkSize)
			return persist(writing, s.patience, func(ctx context.Context) error {
				meta := jetstream.ObjectMeta{Name: objectName(object, offset), Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(length)}}
				_, err := s.objects.Put(ctx, meta, io.NewSectionReader(file, offset, length))
				return err
			})
		})
	}
	if err := cmp.Or(writers.Wait(), ctx.Err()); err != nil {
		return fmt.Errorf("storing %s in the NATS bucket %s: %w", object.Group, s.bucket, err)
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
		name, from := objectName(r.left.Object, r.left.Offset), r.left.Offset%chunkSize
		length := min(r.left.Length, chunkSize-from)
		chunk, err := r.store.get(r.ctx, name)
		if err == nil && int64(len(chunk)) < from+length {
			err = errors.New("it is too short")
		}
		if err != nil {
			return 0, fmt.Errorf("reading %s from the NATS bucket %s: %w", name, r.store.bucket, err)
		}
		r.fetched = chunk[from : from+length]
		r.left.Offset, r.left.Length = r.left.Offset+length, r.left.Length-length
	}
	n := copy(b, r.fetched)
	r.fetched = r.fetched[n:]
	return n, nil
}

func (s *store) get(ctx context.Context, name string) ([]byte, error) {
	var chunk *jetstream.RawStreamMsg
	var missingSince time.Time
	err := persist(ctx, s.patience, func(ctx context.Context) error {
		info, err := s.objects.GetInfo(ctx, name)
		if err == nil {
			chunk, err = s.stream.GetLastMsgForSubject(ctx, s.chunkSubject(info))
		}
		if !errors.Is(err, jetstream.ErrObjectNotFound) && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		if missingSince = cmp.Or(missingSince, time.Now()); time.Since(missingSince) > replicaLag {
			return final{jetstream.ErrObjectNotFound}
		}
		return jetstream.ErrObjectNotFound
	})
	if err != nil {
		return nil, err
	}
	return chunk.Data, nil
}

// Remove purges, where the object store's Delete would leave a marker for every later listing to read.
func (s *store) Remove(ctx context.Context, group string) error {
	var found []*jetstream.ObjectInfo
	err := persist(ctx, s.patience, func(ctx context.Context) (err error) {
		found, err = s.list(ctx, group)
		return cmp.Or(err, ctx.Err()) // a listing that runs out of time may end as if it were whole
	})
	removers, ctx := errgroup.WithContext(ctx)
	removers.SetLimit(inFlight)
	for _, info := range found {
		removers.Go(func() error {
			return persist(ctx, s.patience, func(ctx context.Context) error {
				if err := s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.chunkSubject(info))); err != nil {
					return err
				}
				return s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.infoSubject(info)))
			})
		})
	}
	if err = cmp.Or(err, removers.Wait()); err != nil {
		return fmt.Errorf("removing %s from the NATS bucket %s: %w", group, s.bucket, err)
	}
	return nil
}

func (s *store) list(ctx context.Context, group string) (found []*jetstream.ObjectInfo, err error) {
	if !executor.IsResultGroup(group) {
		if found, err = s.objects.List(ctx); errors.Is(err, jetstream.ErrNoObjectsFound) {
			return nil, nil
		}
		return slices.DeleteFunc(found, func(info *jetstream.ObjectInfo) bool { return !strings.HasPrefix(info.Name, group+"/") }), err
	}
	// Every task may have a result, and listing the whole bucket for each would take quadratic time.
	for offset := int64(0); ; offset += chunkSize {
		info, err := s.objects.GetInfo(ctx, objectName(block.Object{Group: group}, offset))
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		found = append(found, info)
	}
}
