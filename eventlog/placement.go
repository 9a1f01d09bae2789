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

// placement makes, renames and removes the files of one log, in either layout.
type placement struct {
	settings writerSettings
	out      *output

	dir    string // holds the files: the log directory, or the rolling one inside it
	stream Name   // the file being written
	marker Name   // the file whose name says that the log is in progress

	made    []string // the paths of this writer's own files, oldest first
	madeDir bool
}

func newPlacement(out *output, s writerSettings, root, base string) *placement {
	p := &placement{settings: s, out: out, dir: root}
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
	if p.settings.rolling {
		return p.dir
	}
	return p.pathOf(p.finishedMarker())
}

// claim makes the log's place its own.
func (p *placement) claim() error {
	var outcome error
	if err := p.out.do(func() error {
		outcome = p.out.store.Mkdir(p.out.ctx, p.dir)
		return unless(outcome, fs.ErrExist)
	}); err != nil {
		return err
	}
	p.madeDir = p.settings.rolling && outcome == nil
	earlier, err := p.earlierFiles()
	if err != nil {
		return err
	}
	for _, name := range earlier {
		if err := p.evict(name); err != nil {
			return err
		}
	}
	if !p.settings.rolling {
		return nil
	}
	if err := p.create(p.marker); err != nil {
		return err
	}
	return p.out.syncAndClose()
}

func (p *placement) create(n Name) error {
	err := p.out.create(p.pathOf(n))
	if err == nil {
		p.made = append(p.made, p.pathOf(n))
	}
	return err
}

// earlierFiles names what an earlier log in this place may have left, in an order
// of removal that never leaves a partial log looking complete.
func (p *placement) earlierFiles() ([]string, error) {
	if !p.settings.rolling {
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
	if p.settings.overwrite || isSideFile(name) && !p.settings.rolling {
		return p.out.remove(target)
	}
	return p.out.do(func() error {
		if _, err := p.out.store.Stat(p.out.ctx, target); err != nil {
			return unless(err, fs.ErrNotExist)
		}
		return fmt.Errorf("%s: %w; set %s=true to replace it", name, fs.ErrExist, conf.EventLogOverwrite.Key())
	})
}

// createStream starts the single file, or the next part.
func (p *placement) createStream() error {
	if p.settings.rolling {
		p.stream.Index++
	}
	return p.create(p.stream)
}

// nextStream goes on from the part that rewriter is to the next, without waiting for storage.
func (p *placement) nextStream(rewriter storage.Rewriter) error {
	p.stream.Index++
	next := p.pathOf(p.stream)
	p.made = append(p.made, next)
	return p.out.do(func() error {
		p.out.file = rewriter.Next(next)
		return nil
	})
}

func (p *placement) markComplete() error {
	if !p.settings.overwrite { // the rename would replace a file that has come since
		if err := p.evict(p.finishedMarker().String()); err != nil {
			return err
		}
	}
	finished := p.pathOf(p.finishedMarker())
	p.made = append(p.made, finished) // a rename that is reported as failed may have happened
	return p.out.do(func() error { return p.out.store.Rename(p.out.ctx, p.pathOf(p.marker), finished) })
}

// removeAll undoes the log from its end, so that a failure leaves a prefix that is
// not marked complete. It connects anew, because a failed output starts nothing more.
func (p *placement) removeAll() error {
	// An object store finds only at the end of a file that it is another writer's.
	contested := errors.Is(p.out.err(), fs.ErrExist)
	if contested || len(p.made) == 0 && !p.madeDir {
		return nil
	}
	out := newOutput(p.out.ctx, p.settings.timeout, p.out.location)
	defer out.release()
	_, _ = out.connect(p.settings) // out keeps its first failure
	for len(p.made) > 0 && out.remove(p.made[len(p.made)-1]) == nil {
		p.made = p.made[:len(p.made)-1]
	}
	if err := out.err(); err != nil {
		return fmt.Errorf("an unfinished log may be left: %w", err)
	}
	if p.madeDir {
		p.madeDir = false
		_ = out.remove(p.dir) // someone else's file may be in it, and an empty one is no log
	}
	return nil
}

// unless returns err, or nil if it is the harmless one.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
