package rdd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/eventlog/storage"
)

const (
	maxLine       = 256 << 20
	byteOrderMark = "\ufeff"
)

// otherCompression holds the extensions of files whose bytes would pass for lines, and give wrong results.
var otherCompression = []string{".bz2", ".deflate", ".lz4", ".snappy", ".xz", ".zip", ".zst", ".zstd"}

// textInput is what the driver found at a location.
type textInput struct {
	location string // as every process can open it
	shown    string
	splits   []split
}

// split is the lines of a file that begin in a range of its bytes.
type split struct {
	path       string
	start, end int64
}

// TextFile returns the lines of a file, of the files in a directory, or of those that
// match a pattern in the last element of location, which is a path or a URL. In a
// directory, names that begin with "." or "_" are skipped. Lines end in LF or CRLF,
// and may be 256 MiB long. A byte order mark is dropped. A .gz file is one partition;
// other files are split, to make about the given number in all.
func TextFile(s Scope, location string, partitions int) *RDD[string] {
	g, site := s.Graph().Current(), scheduler.Caller("TextFile", 0)
	partitions = g.Partitions(partitions)
	input, err := graph.Decide(g, "the files of "+site.Short, func(d *graph.Driver) (textInput, error) {
		return findSplits(context.Background(), d.Conf, location, partitions)
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", site.Short, err)
	}
	node := &scheduler.Node{Name: input.shown, Site: site, Partitions: len(input.splits)}
	return newRDD(g, node, err, func(t *executor.Task, emit func(string) error) error {
		store, _, err := storage.Open(t.Ctx, input.location, t.Executor.Conf)
		if err != nil {
			return err
		}
		defer store.Close()
		return input.splits[t.Partition].read(t, store, emit)
	})
}

func findSplits(ctx context.Context, c *conf.SparkConf, location string, partitions int) (textInput, error) {
	store, at, err := storage.Open(ctx, location, c)
	if err != nil {
		return textInput{}, err
	}
	defer store.Close()
	dir, files, err := findFiles(ctx, store, at)
	if err != nil {
		return textInput{}, err
	}
	var total int64
	for _, f := range files {
		total += f.Size
	}
	most, err := conf.MaxPartitionBytes.Get(c)
	size := max(min((total+int64(partitions)-1)/int64(partitions), most), 1)
	input := textInput{location: location, shown: store.Location(at)}
	for _, f := range files {
		if slices.Contains(otherCompression, strings.ToLower(path.Ext(f.Name))) {
			return textInput{}, fmt.Errorf("%s is compressed, and only plain and .gz files are read",
				store.Location(path.Join(dir, f.Name)))
		}
		step := size
		if isGzip(f.Name) {
			step = f.Size
		}
		for start := int64(0); start < f.Size; start += step {
			input.splits = append(input.splits, split{path.Join(dir, f.Name), start, min(start+step, f.Size)})
		}
	}
	return input, err
}

func findFiles(ctx context.Context, store storage.Store, at string) (dir string, files []storage.Entry, err error) {
	entry, err := store.Stat(ctx, at)
	dir, pattern := at, "*"
	switch {
	case err == nil && !entry.IsDir:
		entry.Name = path.Base(at)
		return path.Dir(at), []storage.Entry{entry}, nil
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path.Base(at), "*?["):
		dir, pattern = path.Dir(at), path.Base(at)
	case err != nil:
		return "", nil, err
	}
	entries, err := store.List(ctx, dir)
	if err != nil {
		return "", nil, err
	}
	for _, e := range entries {
		switch matches, err := path.Match(pattern, e.Name); {
		case err != nil:
			return "", nil, fmt.Errorf("%s: %w", store.Location(at), err)
		case !matches || e.Name[0] == '.' || e.Name[0] == '_':
		case e.IsDir:
			return "", nil, fmt.Errorf("%s is a directory, and those inside the input are not read; "+
				"name the files with a pattern such as *.txt", store.Location(path.Join(dir, e.Name)))
		default:
			files = append(files, e)
		}
	}
	if len(files) == 0 && dir != at {
		return "", nil, fmt.Errorf("no file matches %s: %w", store.Location(at), fs.ErrNotExist)
	}
	return dir, files, nil
}

func isGzip(name string) bool { return strings.EqualFold(path.Ext(name), ".gz") }

func (s split) read(t *executor.Task, store storage.Store, emit func(string) error) error {
	// From the byte before the range, the first line is the end of one that an earlier split has.
	offset := max(s.start-1, 0)
	failed := func(err error) error { return fmt.Errorf("%s, byte %d: %w", store.Location(s.path), offset, err) }
	file, err := store.Open(t.Ctx, s.path, offset, storage.ToEnd)
	if err != nil {
		return err
	}
	defer file.Close()
	var in io.Reader = file
	whole := isGzip(s.path)
	if whole {
		if in, err = gzip.NewReader(file); err != nil {
			return failed(err)
		}
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	width, searched := 0, 0
	lines.Split(func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		// A long line may arrive in many small reads, and is not to be searched from its start after each.
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		width, line, err = bufio.ScanLines(data, atEOF)
		return width, line, err
	})
	for ; (whole || offset < s.end) && lines.Scan(); offset += int64(width) {
		line := lines.Bytes()
		if offset < s.start {
			continue
		}
		if offset == 0 {
			if bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")) {
				return failed(errors.New("the file is UTF-16; convert it to UTF-8"))
			}
			if line = bytes.TrimPrefix(line, []byte(byteOrderMark)); len(line) == 0 && len(lines.Bytes()) == width {
				continue // an empty file
			}
		}
		t.CountInput(width)
		if err := t.Ctx.Err(); err != nil {
			return err
		}
		if err := emit(string(line)); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return failed(fmt.Errorf("a line is longer than %d MiB", maxLine>>20))
	case err != nil:
		return failed(err)
	case !whole && offset < s.end:
		return failed(errors.New("the file has become shorter since the dataset was made"))
	}
	return nil
}
