package status

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/internal/binenc"
)

// WriteSnapshot saves what the store holds, in a form that only this release on
// this architecture loads. It carries no checksum.
//
// The queries come first, then the rest, then the queries' length, so that two cores can load them.
func (s *AppStatusStore) WriteSnapshot(w io.Writer) (err error) {
	s.Read(func(app *App) {
		rest, executions, sql := *app, slices.Clone(app.Executions), sqlState{}
		rest.Executions = nil
		for i, execution := range executions {
			if execution.open != nil {
				executions[i] = new(*execution)
				sql.seal(executions[i])
			}
		}
		first := countingWriter{Writer: w}
		err = cmp.Or(binenc.Write(&first, &executions), binenc.Write(w, &rest), binary.Write(w, binary.BigEndian, first.written))
	})
	return err
}

type countingWriter struct {
	io.Writer
	written int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.written += int64(len(p))
	return w.Writer.Write(p)
}

// ReadSnapshot loads a store from the size bytes that WriteSnapshot wrote.
// The store can be read, but must not be given a listener.
func ReadSnapshot(r io.ReaderAt, size int64) (*AppStatusStore, error) {
	var split int64
	size -= int64(binary.Size(split))
	if size < 0 || binary.Read(io.NewSectionReader(r, size, 8), binary.BigEndian, &split) != nil || split < 0 || split > size {
		return nil, errors.New("the snapshot is cut short")
	}
	var executions *[]*Execution
	var executionsSize int64
	var halves errgroup.Group
	halves.Go(func() (err error) {
		executions, executionsSize, err = binenc.ReadMeasured[[]*Execution](io.NewSectionReader(r, 0, split), split)
		return err
	})
	app, restSize, err := binenc.ReadMeasured[App](io.NewSectionReader(r, split, size-split), size-split)
	if err = cmp.Or(err, halves.Wait()); err != nil {
		return nil, err
	}
	app.Executions, app.size = *executions, executionsSize+restSize
	store := &AppStatusStore{app: *app}
	store.publishFootprint()
	return store, nil
}
