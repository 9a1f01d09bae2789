package gcs

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

// bucket implements [object.Bucket].
type bucket struct {
	client *http.Client
	root   string
	path   string // of the bucket's objects, below any of the service's roots
	payer  string // the project that is billed, if the requester pays
}

const api = "/storage/v1"

// resource is how the service describes an object.
type resource struct {
	Name       string
	Size       int64 `json:",string"`
	Updated    time.Time
	Generation string
	Metadata   map[string]string
}

func (r resource) object() object.Object {
	return object.Object{Key: r.Name, Size: r.Size, ModTime: r.Updated, Version: r.Generation, WriterID: r.Metadata[object.WriterIDKey]}
}

func (b *bucket) pathOf(key string) string { return b.path + "/" + url.PathEscape(key) }

func (b *bucket) List(ctx context.Context, q object.Query) (object.Page, error) {
	parameters := map[string]string{
		"prefix": q.Prefix, "delimiter": q.Delimiter, "pageToken": q.Token,
		"fields": "items(name,size,updated),prefixes,nextPageToken", "prettyPrint": "false",
	}
	if q.Limit > 0 {
		parameters["maxResults"] = strconv.Itoa(int(q.Limit))
	}
	answer, _, err := call[struct {
		Items         []resource
		Prefixes      []string
		NextPageToken string
	}](ctx, b, request{method: http.MethodGet, url: b.address(api+b.path, parameters)})
	page := object.Page{Next: answer.NextPageToken}
	for _, item := range answer.Items {
		page.Objects = append(page.Objects, item.object())
	}
	for _, prefix := range answer.Prefixes {
		page.Objects = append(page.Objects, object.Object{Key: prefix})
	}
	return page, err
}

func (b *bucket) Head(ctx context.Context, key string) (object.Object, error) {
	answer, _, err := call[resource](ctx, b, request{method: http.MethodGet, url: b.address(api+b.pathOf(key), nil)})
	return answer.object(), err
}

func (b *bucket) Get(ctx context.Context, key string, span object.Span) (object.Content, error) {
	return remote.Retry(ctx, func() (object.Content, error) {
		resp, err := b.try(ctx, request{ //nolint:bodyclose // the caller reads and closes it
			method: http.MethodGet, url: b.address("/download"+api+b.pathOf(key), map[string]string{"alt": "media"}),
			// Unless gzip is accepted, GCS unpacks an object stored that way and ignores the range.
			header: http.Header{"Range": {span.String()}, "Accept-Encoding": {"gzip"}},
		})
		if err != nil {
			return object.Content{}, err
		}
		return object.Content{
			Body: resp.Body, Length: resp.ContentLength,
			ContentRange: resp.Header.Get("Content-Range"), Version: resp.Header.Get("X-Goog-Generation"),
		}, nil
	})
}

func (b *bucket) Copy(ctx context.Context, from object.Object, to string) error {
	for token := ""; ; {
		address := b.address(api+b.pathOf(from.Key)+"/rewriteTo"+b.pathOf(to), map[string]string{"rewriteToken": token})
		progress, _, err := call[struct {
			Done         bool
			RewriteToken string
		}](ctx, b, request{method: http.MethodPost, url: address})
		if err != nil || progress.Done {
			return err
		}
		if token = progress.RewriteToken; token == "" {
			return errors.New("the server did not confirm the copy")
		}
	}
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, _, err := call[any](ctx, b, request{method: http.MethodDelete, url: b.address(api+b.pathOf(key), nil)})
	return err
}
