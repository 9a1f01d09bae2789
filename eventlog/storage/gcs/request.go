package gcs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
	"github.com/sparklog/sparklog/internal/retry"
)

type request struct {
	method, url string
	header      http.Header
	body        []byte
}

// address returns the URL of a call, leaving out parameters that are empty.
func (b *bucket) address(path string, parameters map[string]string) string {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	if b.payer != "" {
		query.Set("userProject", b.payer)
	}
	return b.root + path + "?" + query.Encode()
}

// try makes a request once. Failures that GCS does not ask to have retried are permanent.
func (b *bucket) try(ctx context.Context, r request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, retry.Permanent(err)
	}
	maps.Copy(req.Header, r.header)
	resp, err := b.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // an upload's URL is as good as a password
	}
	if denied, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !transient(denied.Response.StatusCode) {
		return nil, retry.Permanent(err)
	}
	if err != nil || resp.StatusCode < http.StatusBadRequest {
		return resp, err
	}
	defer resp.Body.Close()
	var answer struct{ Error struct{ Message string } }
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	if json.Unmarshal(text, &answer) != nil {
		answer.Error.Message = string(text[:min(len(text), 200)])
	}
	err = object.StatusError(resp.StatusCode, answer.Error.Message)
	if !transient(resp.StatusCode) {
		err = retry.Permanent(err)
	}
	return nil, err
}

func transient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// post is [call] for a POST request with a body of JSON.
func post[T any](ctx context.Context, b *bucket, url string, body map[string]any) (T, http.Header, error) {
	text, _ := json.Marshal(body) // it holds only strings
	header := http.Header{"Content-Type": {"application/json"}}
	return call[T](ctx, b, request{method: http.MethodPost, url: url, body: text, header: header})
}

// call makes a request, with retries, and decodes any answer into a T.
func call[T any](ctx context.Context, b *bucket, r request) (T, http.Header, error) {
	var header http.Header
	answer, err := remote.Retry(ctx, func() (answer T, err error) {
		resp, err := b.try(ctx, r)
		if err != nil {
			return answer, err
		}
		defer resp.Body.Close()
		header = resp.Header
		text, err := io.ReadAll(resp.Body)
		if err != nil || len(text) == 0 {
			return answer, err
		}
		if err := json.Unmarshal(text, &answer); err != nil {
			return answer, retry.Permanent(err)
		}
		return answer, nil
	})
	return answer, header, err
}
