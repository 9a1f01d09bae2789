// Package web puts the API and the web pages together as one handler,
// for a history server and a live application alike.
package web

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/web/api"
	"github.com/sparklog/sparklog/internal/web/pages"
	"github.com/sparklog/sparklog/status"
)

// Options adjusts the handler. The zero value is ready to use.
type Options = pages.Options

// New returns the API and the pages over provider's applications.
func New(provider apps.Provider, options Options) http.Handler {
	logger := cmp.Or(options.Logger, slog.Default())
	mux := http.NewServeMux()
	mux.Handle(api.Prefix, api.New(provider, logger))
	mux.Handle("GET "+api.OwnPrefix, api.NewOwn(provider, logger))
	mux.Handle("/", pages.New(provider, options))
	return mux
}

// Live returns the API and the pages of the one application whose events are filling store.
func Live(store *status.AppStatusStore, options Options) http.Handler {
	options.Live = true
	return New(apps.Live(store), options)
}
