package eventlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// placement makes and renames the files of one log, in either layout.
type placement struct {
	out       *output
	rolling   bool
	overwrite bool

	dir    string // holds the files: the log directory, or the rolling one inside it
	stream Name   // the file being written
	marker Name   // the file whose name says that the log is in progress
}

func newPlacement(out *output, s writerSettings, root, base string) *placement {
	p := &placement{out: out, rolling: s.rolling, overwrite: s.overwrite, dir: root}
	p.stream = Name{Kind: SingleFile, Base: base, Codec: strings.TrimPrefix(s.codec.Suffix(), "."), InProgress: true}
	p.marker = p.stream
	if s.rolling {
		p.dir = path.Join(root, Name{Kind: RollingDir, Base: base}.String())
		p.stream.Kind, p.stream.InProgress = RollingPart, false
		p.marker = Name{Kind: StatusMarker, Base: base, InProgress: true}
	}
	return p
}

func (p *placement) pathOf(n Name) string { return path.Join(p.dir, n.String()) }

func (p *placement) finishedMarker() Name {
	n := p.marker
	n.InProgress = false
	return n
}

// finishedPath is where readers find the log once it is complete.
func (p *placement) finishedPath() string {
	if p.rolling {
		return p.dir
	}
	return p.pathOf(p.finishedMarker())
}

// claim makes the log's place its own.
func (p *placement) claim() error {
	if err := p.out.do(func() error { return unless(p.out.store.Mkdir(p.out.ctx, p.dir), fs.ErrExist) }); err != nil {
		return err
	}
	earlier, err := p.earlierFiles()
	if err != nil {
		return err
	}
	for _, name := range earlier {
		if err := p.evict(name); err != nil {
			return err
		}
	}
	if !p.rolling {
		return nil
	}
	if err := p.out.create(p.pathOf(p.marker)); err != nil {
		return err
	}
	return p.out.syncAndClose()
}

// earlierFiles names what an earlier log in this place may have left, in an order
// of removal that never leaves a partial log looking complete.
func (p *placement) earlierFiles() ([]string, error) {
	if !p.rolling {
		finished, unfinished := p.finishedMarker().String(), p.marker.String()
		// Spark does not list a log beside which Hadoop's checksum file is stale.
		return []string{finished, unfinished, sideFileOf(finished), sideFileOf(unfinished)}, nil
	}
	var entries []storage.Entry
	err := p.out.do(func() (err error) {
		entries, err = p.out.store.List(p.out.ctx, p.dir)
		return unless(err, fs.ErrNotExist)
	})
	if err != nil {
		return nil, err
	}
	var markers, parts []string
	for _, e := range entries {
		switch ParseName(strings.TrimPrefix(e.Name, ".")).Kind {
		case StatusMarker:
			markers = append(markers, e.Name)
		case RollingPart:
			parts = append(parts, e.Name)
		}
	}
	return slices.Concat(markers, parts), nil
}

// evict makes sure that nothing has the name, removing a log's file only if allowed to.
func (p *placement) evict(name string) error {
	target := path.Join(p.dir, name)
	return p.out.do(func() error {
		if p.overwrite || isSideFile(name) && !p.rolling {
			return unless(p.out.store.Remove(p.out.ctx, target), fs.ErrNotExist)
		}
		if _, err := p.out.store.Stat(p.out.ctx, target); err != nil {
			return unless(err, fs.ErrNotExist)
		}
		return fmt.Errorf("%s: %w; set %s=true to replace it", name, fs.ErrExist, conf.EventLogOverwrite.Key())
	})
}

// createStream starts the single file, or the next part.
func (p *placement) createStream() error {
	if p.rolling {
		p.stream.Index++
	}
	return p.out.create(p.pathOf(p.stream))
}

func (p *placement) markComplete() error {
	if !p.overwrite { // the rename would replace a file that has come since
		if err := p.evict(p.finishedMarker().String()); err != nil {
			return err
		}
	}
	return p.out.do(func() error {
		return p.out.store.Rename(p.out.ctx, p.pathOf(p.marker), p.pathOf(p.finishedMarker()))
	})
}

// unless returns err, or nil if it is the harmless one.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
