package gcs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

func init() { storage.Register("gs", open) }

const scope = "https://www.googleapis.com/auth/devstorage.read_write"

func open(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	if u.Host == "" || u.User != nil {
		return nil, errors.New("the URL must be gs://BUCKET/PATH, with no credentials in it")
	}
	s, err := hadoop.Load(c)
	if err != nil {
		return nil, err
	}
	interval, err := conf.EventLogUploadInterval.Get(c)
	if err != nil {
		return nil, err
	}
	s.Promote("google.cloud.auth.", "fs.gs.auth.")
	if s.Get("fs.gs.encryption.key") != "" {
		return nil, errors.New("fs.gs.encryption.key is set, but customer-supplied keys are not supported")
	}
	dialer := remote.NewDialer()
	b := &bucket{
		client: dialer.Client(),
		root:   strings.TrimSuffix(cmp.Or(s.Get("fs.gs.storage.root.url"), "https://storage.googleapis.com"), "/"),
		path:   "/b/" + url.PathEscape(u.Host) + "/o",
	}
	if s.OneOf("fs.gs.requester.pays.mode", "DISABLED", "DISABLED", "ENABLED", "AUTO", "CUSTOM") != "DISABLED" {
		b.payer = s.Get("fs.gs.requester.pays.project.id", "fs.gs.project.id")
	}
	// Tokens are renewed long after this call has returned.
	tokens, err := tokenSource(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, b.client), s)
	if err = errors.Join(s.Err(), err); err != nil {
		return nil, errors.Join(err, dialer.Close())
	}
	if tokens != nil {
		b.client = &http.Client{Transport: &oauth2.Transport{Source: tokens, Base: b.client.Transport}}
	}
	rewrite := &object.Rewrite{Interval: interval, MinKept: minComposed, Replace: b.replace}
	return &object.Store{Bucket: b, URL: "gs://" + u.Host, Rewrite: rewrite, Grows: true, Closer: dialer}, nil
}

// tokenSource returns nil if requests go unsigned.
func tokenSource(ctx context.Context, s *hadoop.Settings) (oauth2.TokenSource, error) {
	const keyFile = "fs.gs.auth.service.account.json.keyfile"
	kind := "APPLICATION_DEFAULT"
	if s.Get(keyFile) != "" {
		kind = "SERVICE_ACCOUNT_JSON_KEYFILE"
	}
	kind = s.OneOf("fs.gs.auth.type", kind, "APPLICATION_DEFAULT", "COMPUTE_ENGINE", "SERVICE_ACCOUNT_JSON_KEYFILE",
		"WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE", "UNAUTHENTICATED")
	if s.Err() != nil {
		kind = "UNAUTHENTICATED" // the caller reports the mistake
	}
	switch kind {
	case "UNAUTHENTICATED":
		return nil, nil
	case "COMPUTE_ENGINE":
		return google.ComputeTokenSource("", scope), nil
	case "SERVICE_ACCOUNT_JSON_KEYFILE":
		return tokensFromFile(ctx, s.Require(keyFile), google.ServiceAccount)
	case "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE":
		return tokensFromFile(ctx, s.Require("fs.gs.auth.workload.identity.federation.credential.config.file"), google.ExternalAccount)
	}
	return google.DefaultTokenSource(ctx, scope)
}

func tokensFromFile(ctx context.Context, file string, kind google.CredentialsType) (oauth2.TokenSource, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	found, err := google.CredentialsFromJSONWithType(ctx, bytes.TrimPrefix(content, []byte("\ufeff")), kind, scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return found.TokenSource, nil
}
