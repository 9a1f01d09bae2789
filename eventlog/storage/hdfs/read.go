package hdfs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"strconv"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

var errErasureCoded = fmt.Errorf("erasure coding: %w; give the log directory the REPLICATION policy", errors.ErrUnsupported)

func statusOf(info fs.FileInfo) *hdfs.FileStatus { return info.Sys().(*hdfs.FileStatus) }

func (s *store) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	fetch := func(ctx context.Context, offset, _ int64) (rest remote.Range, err error) {
		err = s.do(ctx, func(c *session, _ bool) error {
			r, size, err := c.openFile(name)
			if err != nil {
				return err
			}
			if offset >= size {
				return r.Close()
			}
			if _, err := r.Seek(offset, io.SeekStart); err != nil {
				return errors.Join(err, r.Close())
			}
			rest = remote.Range{
				Body: struct {
					io.Reader
					io.Closer
				}{bufio.NewReaderSize(r, 64<<10), r}, // a packet at a time
				Length: size - offset, Version: strconv.FormatUint(statusOf(r.Stat()).GetFileId(), 10),
			}
			return nil
		})
		return rest, cause(err)
	}
	return remote.Source{Location: s.Location(name), Fetch: fetch}.Open(ctx, offset, length)
}

// openFile also returns how much of the file can be read. While it is being
// written, that is more than the namenode knows of.
func (c *session) openFile(name string) (*hdfs.FileReader, int64, error) {
	r, err := c.Open(name)
	if err != nil {
		return nil, 0, err
	}
	status := statusOf(r.Stat())
	switch {
	case r.Stat().IsDir():
		err = syscall.EISDIR
	case status.GetEcPolicy() != nil:
		err = errErasureCoded
	default:
		_, err = r.Read(nil) // asks the last block's datanode for its length
	}
	if err != nil && !errors.Is(err, io.EOF) {
		_ = r.Close()
		return nil, 0, err
	}
	// The library shows that length only as the bound of Seek, which makes no request.
	known := r.Stat().Size()
	more := sort.Search(int(status.GetBlocksize()), func(n int) bool {
		_, err := r.Seek(known+int64(n)+1, io.SeekStart)
		return err != nil
	})
	return r, known + int64(more), nil
}

// flushedSize returns 0 if it cannot tell. Opening the file will then say why.
func (c *session) flushedSize(name string) int64 {
	r, size, err := c.openFile(name)
	if err == nil {
		_ = r.Close()
	}
	return size
}

func isInProgress(e storage.Entry) bool { return !e.IsDir && eventlog.ParseName(e.Name).InProgress }

// growing picks the files of a listing that may be open for writing, which the
// namenode does not say: logs in progress, and the latest part beside a rolling
// log's in-progress marker.
func growing(entries []storage.Entry) (open []*storage.Entry) {
	var rolling bool
	var latest *storage.Entry
	for i, e := range entries {
		switch name := eventlog.ParseName(e.Name); {
		case isInProgress(e) && name.Kind == eventlog.StatusMarker:
			rolling = true
		case isInProgress(e):
			open = append(open, &entries[i])
		case name.Kind == eventlog.RollingPart && (latest == nil || name.Index > eventlog.ParseName(latest.Name).Index):
			latest = &entries[i]
		}
	}
	if rolling && latest != nil {
		open = append(open, latest)
	}
	return open
}
