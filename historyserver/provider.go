package historyserver

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/appcache"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/status"
)

// redactionMemory is what a download takes to decompress a log, redact it and compress it again.
const redactionMemory = 16 << 20

// provider joins the catalog and the cache as an [apps.Provider].
type provider struct {
	catalog *catalog.Catalog
	cache   *appcache.Cache

	rawDownload        bool
	onDemand, acls     bool
	logURL             string
	logURLWhileRunning bool
}

func (p *provider) Applications(context.Context) iter.Seq[*apps.Application] {
	return slices.Values(p.catalog.Applications())
}

func (p *provider) Skipped(context.Context) []eventlog.Skipped { return p.catalog.Skipped() }

func (p *provider) Application(ctx context.Context, id, attemptID string) (*apps.Application, error) {
	app := p.catalog.Application(id)
	unlisted := app == nil || attemptID != "" && app.Attempt(attemptID) == nil
	// With ACLs, what is listed may be another user's log with the id of one that no scan has seen.
	if p.onDemand && (unlisted || p.acls && !p.catalog.ListsUnderSparksName(id)) {
		p.catalog.Find(ctx, id, attemptID)
		if attemptID != "" { // YARN's links number even an attempt whose log does not
			p.catalog.Find(ctx, id, "")
		}
		app = p.catalog.Application(id)
	}
	if app == nil {
		return nil, apps.ErrNotFound
	}
	return app, nil
}

func (p *provider) Open(ctx context.Context, attempt *apps.Attempt) (*apps.Opened, error) {
	log := p.catalog.Log(attempt)
	if log == nil {
		return nil, apps.ErrNotFound
	}
	opened, err := p.cache.Open(ctx, log)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, apps.ErrNotFound
	case errors.Is(err, apps.ErrTooLarge), errors.Is(err, apps.ErrBusy):
		return nil, fmt.Errorf("cannot open application %s (%.200q): %w", attempt.ID, attempt.Name, err)
	case err != nil:
		return nil, err
	}
	var read status.Info
	opened.Store.Read(func(a *status.App) { read = a.Info })
	if read.User != attempt.User || read.StartTime != attempt.StartTime && (read.StartTime != 0 || !attempt.LacksStart) {
		// Another run, with ACLs of its own, has overwritten the log since it was listed.
		now, err := p.catalog.Refresh(ctx, log)
		if err != nil {
			return nil, err
		} else if now.ID != attempt.ID || now.AttemptID != attempt.AttemptID {
			return nil, apps.ErrNotFound
		}
		attempt = now
	}
	opened.Attempt = attempt
	if attempt.Completed || p.logURLWhileRunning {
		opened.LogURLPattern = p.logURL
	}
	return &opened, nil
}

func (p *provider) Progress(attempt *apps.Attempt) float64 {
	if log := p.catalog.Log(attempt); log != nil {
		return p.cache.Progress(log)
	}
	return 0
}

func (p *provider) WriteLogs(ctx context.Context, w io.Writer, attempts []*apps.Attempt) error {
	if !p.rawDownload {
		if err := p.cache.Reserve(ctx, redactionMemory); err != nil {
			return err
		}
	}
	archive := zip.NewWriter(w)
	for _, attempt := range attempts {
		log := p.catalog.Log(attempt)
		if log == nil {
			return apps.ErrNotFound
		}
		if now, err := p.catalog.Refresh(ctx, log); err != nil {
			return err
		} else if !attempt.SameRun(now) {
			return apps.ErrNotFound
		}
		if err := p.addToZip(ctx, archive, log); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (p *provider) addToZip(ctx context.Context, archive *zip.Writer, log *eventlog.Log) error {
	if p.rawDownload {
		return log.AddToZip(ctx, archive)
	}
	return log.AddRedactedToZip(ctx, archive, p.cache.Redactor)
}
