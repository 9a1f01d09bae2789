// Package streamfs shows the stream as a read-only directory, with a growing file for each log.
// An index follows the messages' headers to lay the files out, and a read fetches the messages that hold its bytes.
package streamfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// store shows the stream as a read-only directory with a growing file for each log.
type store struct {
	*index
	address  string
	stop     context.CancelFunc
	follower sync.WaitGroup
}

// Open connects to the server of a nats:// URL, indexes its stream, and keeps the index up to date until Close.
func Open(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	if strings.Count(u.Path, "/") > 1 {
		return nil, errors.New("the path is either empty or the name of one log")
	}
	server := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}
	single := strings.ReplaceAll(server.String(), ",", "%2C") // a comma would start a second URL
	client, err := transport.NewClient(cmp.Or(c, conf.Empty()).Clone().Set(conf.NATSURL.Key(), single), nil)
	if err == nil {
		err = client.Dial()
	}
	if err != nil {
		return nil, err
	}
	x := &index{client: client, subject: client.Prefix + ".*.*.*", versions: map[wire.LogID]int{}, files: map[string]*logFile{}}
	if name := path.Base(u.Path); name != "/" {
		x.subject = subjectOfFile(client.Prefix, name)
	}
	stream, _, err := client.AwaitStream(ctx, false)
	if err == nil {
		err = x.start(ctx, stream)
	}
	// Until the first application creates the stream, the directory is empty.
	if err != nil && !errors.Is(err, transport.ErrNoStream) {
		client.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &store{index: x, address: "nats://" + u.Host, stop: cancel}
	s.follower.Go(func() { x.follow(ctx) })
	return s, nil
}

func (s *store) Close() error {
	s.stop()
	s.follower.Wait()
	s.client.Close()
	return nil
}

func (s *store) Location(name string) string { return s.address + strings.TrimSuffix(name, "/") }

func (s *store) fail(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: s.Location(name), Err: err}
}

func (s *store) List(_ context.Context, dir string) ([]storage.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if dir != "/" || s.err != nil {
		return nil, s.fail("list", dir, cmp.Or(s.err, fs.ErrNotExist))
	}
	entries := make([]storage.Entry, 0, len(s.files))
	for _, f := range s.files {
		entries = append(entries, f.entry())
	}
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (s *store) Stat(_ context.Context, name string) (storage.Entry, error) {
	if name == "/" {
		return storage.Entry{Name: name, IsDir: true}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := s.find("stat", name)
	if err != nil {
		return storage.Entry{}, err
	}
	return f.entry(), nil
}

// find is called with mu held.
func (s *store) find(op, name string) (*logFile, error) {
	f := s.files[eventlog.ParseName(path.Base(name)).Base]
	if f == nil || "/"+f.entry().Name != name || s.err != nil {
		return nil, s.fail(op, name, cmp.Or(s.err, fs.ErrNotExist))
	}
	return f, nil
}

func (s *store) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := s.find("open", name)
	if err != nil {
		return nil, err
	}
	r := &fileReader{ctx: ctx, store: s, name: name, file: f, offset: offset, end: f.size()}
	if length != storage.ToEnd {
		r.end = min(r.end, offset+length)
	}
	r.plan()
	return r, nil
}

func (s *store) Create(_ context.Context, name string) (storage.File, error) {
	return nil, s.readOnly("create", name)
}

func (s *store) Mkdir(_ context.Context, name string) error { return s.readOnly("mkdir", name) }

func (s *store) Rename(_ context.Context, name, _ string) error { return s.readOnly("rename", name) }

func (s *store) Remove(_ context.Context, name string) error { return s.readOnly("remove", name) }

func (s *store) readOnly(op, name string) error {
	return s.fail(op, name, fmt.Errorf("%w: a stream is written by %s or by publishing", errors.ErrUnsupported, conf.NATSURL.Key()))
}
