package hdfs

import (
	"context"
	"errors"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

// Create gives the file a session of its own: its lease belongs to the session,
// and must outlast the shared one being replaced.
func (s *store) Create(ctx context.Context, name string) (storage.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, s.pathError("create", name, err)
	}
	c, err := remote.Retry(ctx, s.connect)
	if err != nil {
		return nil, s.pathError("create", name, err)
	}
	w, err := c.create(name)
	if err != nil {
		c.end()
		return nil, s.pathError("create", name, err)
	}
	return &file{store: s, ctx: ctx, name: name, session: c, w: w}, nil
}

func (c *session) create(name string) (*hdfs.FileWriter, error) {
	w, err := c.CreateFile(name, c.defaults.Replication, c.defaults.BlockSize, fileMode)
	if err != nil {
		return nil, err
	}
	// The library would write plain blocks where the namenode expects stripes.
	info, err := c.Stat(name)
	if err == nil && statusOf(info).GetEcPolicy() != nil {
		err = errors.Join(errErasureCoded, c.Remove(name))
	}
	return w, err
}

type file struct {
	store   *store
	ctx     context.Context
	name    string
	session *session
	w       *hdfs.FileWriter // nil once closed

	size      int64
	announced int64 // the last block whose length the namenode has been told
}

func (f *file) do(op string, run func() error) error {
	err := f.ctx.Err()
	if f.w == nil {
		err = fs.ErrClosed
	}
	if err == nil {
		err = run()
	}
	return f.store.pathError(op, f.name, err)
}

func (f *file) Write(p []byte) (n int, err error) {
	err = f.do("write", func() (err error) {
		n, err = f.w.Write(p)
		return err
	})
	f.size += int64(n)
	return n, err
}

// Flush is Hadoop's hflush, but the first in each new block is an hsync, which tells the namenode: readers look for
// growth only in the last block that it knows to hold something.
func (f *file) Flush() error {
	if block := (f.size - 1) / f.session.defaults.BlockSize; block > f.announced {
		f.announced = block
		return f.Sync()
	}
	return f.do("flush", func() error { return f.w.Sync() })
}

func (f *file) Sync() error { return f.do("sync", func() error { return f.w.Hsync() }) }

// Close runs even after cancellation, since it is what releases the lease.
func (f *file) Close() error {
	w := f.w
	if w == nil {
		return f.store.pathError("close", f.name, fs.ErrClosed)
	}
	f.w = nil
	defer f.session.end()
	err := w.Close()
	if errors.Is(err, hdfs.ErrReplicating) {
		// The datanodes have everything, but have not told the namenode yet.
		_, err = remote.Retry(f.ctx, func() (any, error) { return nil, w.Close() })
	}
	return f.store.pathError("close", f.name, err)
}
