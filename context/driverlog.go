package context

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// driverLog copies the context's messages to the files of spark.driver.log.*. A nil one does nothing.
type driverLog struct {
	mu      sync.Mutex
	local   *os.File
	waiting bool   // for the application's id, which names the persisted file
	early   []byte // the messages until then
	store   storage.Store
	stored  storage.File
	err     error
}

func (sc *SparkContext) openDriverLog() error {
	dir, persist := get(sc, conf.DriverLogLocalDir), get(sc, conf.DriverLogPersist)
	if persist && get(sc, conf.DriverLogDFSDir) == "" {
		return fmt.Errorf("%s needs %s", conf.DriverLogPersist.Key(), conf.DriverLogDFSDir.Key())
	}
	if dir == "" && !persist {
		return nil
	}
	l := &driverLog{waiting: persist}
	if dir != "" {
		err := os.MkdirAll(dir, 0o770)
		if err == nil {
			l.local, err = os.OpenFile(filepath.Join(dir, "driver.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o660)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", conf.DriverLogLocalDir.Key(), err)
		}
	}
	sc.driverLog = l
	redact := func(_ []string, a slog.Attr) slog.Attr {
		text := a.Value.String()
		if shown := sc.redactor.RedactText(text); shown != text {
			a.Value = slog.StringValue(shown)
		}
		return a
	}
	files := slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: redact})
	sc.logger = slog.New(slog.NewMultiHandler(sc.logger.Handler(), files))
	return nil
}

// startStoredFile starts the file in spark.driver.log.dfsDir, with the messages so far.
func (l *driverLog) startStoredFile(c *conf.SparkConf, dir, appID, attemptID string) (err error) {
	if l == nil || !l.waiting {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx := context.Background()
	if l.store, dir, err = storage.Open(ctx, dir, c); err != nil {
		return err
	}
	if err := l.store.Mkdir(ctx, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := l.store.Create(ctx, path.Join(dir, eventlog.BaseName(appID, attemptID)+"_driver.log"))
	if err != nil {
		return err
	}
	_, err = file.Write(l.early)
	l.stored, l.early, l.waiting = file, nil, false
	return err
}

// Write keeps its first error for close, since slog would drop it.
func (l *driverLog) Write(message []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var localErr, storedErr error
	if l.local != nil {
		_, localErr = l.local.Write(message)
	}
	if l.waiting {
		l.early = append(l.early, message...)
	} else if l.stored != nil {
		if _, storedErr = l.stored.Write(message); storedErr == nil {
			storedErr = l.stored.Flush()
		}
	}
	if l.err == nil {
		l.err = errors.Join(localErr, storedErr)
	}
	return len(message), nil
}

func (l *driverLog) close() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.err
	if l.local != nil {
		err = errors.Join(err, l.local.Close())
	}
	if l.stored != nil {
		err = errors.Join(err, l.stored.Sync(), l.stored.Close())
	}
	if l.store != nil {
		err = errors.Join(err, l.store.Close())
	}
	l.local, l.stored, l.store, l.waiting = nil, nil, nil, false
	return err
}
