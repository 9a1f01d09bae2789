package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

func init() {
	for _, scheme := range []string{"s3a", "s3", "s3n"} {
		storage.Register(scheme, open)
	}
}

func open(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	if u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("the URL must be %s://BUCKET/PATH, with no credentials in it", u.Scheme)
	}
	s, err := hadoop.Load(c)
	if err != nil {
		return nil, err
	}
	interval, err := conf.EventLogUploadInterval.Get(c)
	if err != nil {
		return nil, err
	}
	s.Promote("fs.s3a.bucket."+u.Host+".", "fs.s3a.")
	dialer := remote.NewDialer()
	b, err := connect(ctx, u.Host, s, dialer)
	if err != nil {
		return nil, errors.Join(err, dialer.Close())
	}
	rewrite := &object.Rewrite{Interval: interval, MinKept: minPartSize, Replace: b.replace}
	return &object.Store{Bucket: b, URL: u.Scheme + "://" + u.Host, Rewrite: rewrite, Closer: dialer}, nil
}

func connect(ctx context.Context, name string, s *hadoop.Settings, dialer *remote.Dialer) (*bucket, error) {
	b := &bucket{
		name:        &name,
		conditional: s.Bool("fs.s3a.create.conditional.enabled", true),
		acl:         cannedACL(s),
	}
	if s.Bool("fs.s3a.requester.pays.enabled", false) {
		b.payer = types.RequestPayerRequester
	}
	var err error
	if b.encryption, err = encryptionOf(s); err != nil {
		return nil, err
	}
	endpoint, pathStyle := endpointOf(s, "fs.s3a.endpoint"), s.Bool("fs.s3a.path.style.access", false)
	cfg, err := loadConfig(ctx, s, dialer)
	if err != nil {
		return nil, err
	}
	options := func(o *s3.Options) {
		o.BaseEndpoint = cmp.Or(endpoint, o.BaseEndpoint)
		o.UsePathStyle = pathStyle
		// Many compatible stores refuse the newer checksums. Uploads carry Content-MD5.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}
	b.client = s3.NewFromConfig(cfg, options)
	if s.Get("fs.s3a.endpoint.region") == "" {
		region, err := b.region(ctx)
		if err != nil {
			return nil, err
		}
		cfg.Region = cmp.Or(region, cfg.Region)
		b.client = s3.NewFromConfig(cfg, options)
	}
	return b, nil
}

// region asks where the bucket is. S3 says so even when it refuses the request.
func (b *bucket) region(ctx context.Context) (string, error) {
	out, err := b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: b.name})
	if err == nil {
		return aws.ToString(out.BucketRegion), nil
	}
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode() != 0 {
		return answer.Response.Header.Get("X-Amz-Bucket-Region"), nil
	}
	return "", err
}

// loadConfig returns the SDK's usual configuration, with Hadoop's settings over it.
func loadConfig(ctx context.Context, s *hadoop.Settings, dialer *remote.Dialer) (aws.Config, error) {
	providers, proxy := s.Get("fs.s3a.aws.credentials.provider"), proxyOf(s)
	var given aws.CredentialsProvider
	switch {
	case strings.HasSuffix(providers, ".AnonymousAWSCredentialsProvider") && !strings.Contains(providers, ","):
		given = aws.AnonymousCredentials{}
	case s.Get("fs.s3a.access.key", "fs.s3a.secret.key") != "":
		given = credentials.NewStaticCredentialsProvider(
			s.Require("fs.s3a.access.key"), s.Require("fs.s3a.secret.key"), s.Get("fs.s3a.session.token"))
	}
	var role string
	if strings.Contains(providers, ".AssumedRoleCredentialProvider") {
		role = s.Require("fs.s3a.assumed.role.arn")
	}
	if err := s.Err(); err != nil {
		return aws.Config{}, err
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(s.Get("fs.s3a.endpoint.region")), config.WithDefaultRegion("us-east-1"),
		config.WithCredentialsProvider(given), config.WithHTTPClient(awshttp.NewBuildableClient()), config.WithLogger(logging.Nop{}))
	if err != nil {
		return aws.Config{}, err
	}
	// Set only now, so that the search for credentials keeps its short timeouts.
	cfg.HTTPClient = cfg.HTTPClient.(*awshttp.BuildableClient).WithTransportOptions(dialer.Tune, func(t *http.Transport) {
		if proxy != nil {
			t.Proxy = http.ProxyURL(proxy)
		}
	}).Freeze()
	cfg.Retryer = newRetryer
	if role != "" {
		service := sts.NewFromConfig(cfg, func(o *sts.Options) {
			o.BaseEndpoint = cmp.Or(endpointOf(s, "fs.s3a.assumed.role.sts.endpoint"), o.BaseEndpoint)
			o.Region = cmp.Or(s.Get("fs.s3a.assumed.role.sts.endpoint.region"), o.Region)
		})
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(service, role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(s.Get("fs.s3a.assumed.role.session.name"), "sparklog")
			o.ExternalID = optional(s.Get("fs.s3a.assumed.role.external.id"))
		}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	return cfg, nil
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = remote.Retries.MaxAttempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return remote.Retries.Delay(attempt), nil
		})
		o.RateLimiter = ratelimit.None // a throttled scan must not use up the retries of the next
	})
}

// endpointOf returns a setting that is a URL or only a host, or nil if it is unset.
func endpointOf(s *hadoop.Settings, key string) *string {
	endpoint := s.Get(key)
	switch {
	case endpoint == "" || endpoint == "s3.amazonaws.com": // which to Hadoop means any region
		return nil
	case strings.Contains(endpoint, "://"):
		return &endpoint
	case s.Bool("fs.s3a.connection.ssl.enabled", true):
		return new("https://" + endpoint)
	}
	return new("http://" + endpoint)
}

func proxyOf(s *hadoop.Settings) *url.URL {
	host := s.Get("fs.s3a.proxy.host")
	if host == "" {
		return nil
	}
	proxy := &url.URL{Scheme: "http", Host: host}
	if s.Bool("fs.s3a.proxy.ssl.enabled", false) {
		proxy.Scheme = "https"
	}
	if port := s.Get("fs.s3a.proxy.port"); port != "" {
		proxy.Host = net.JoinHostPort(host, port)
	}
	if user := s.Get("fs.s3a.proxy.username"); user != "" {
		proxy.User = url.UserPassword(user, s.Get("fs.s3a.proxy.password"))
	}
	return proxy
}

// cannedACL takes S3's spelling, and Hadoop's: BucketOwnerFullControl.
func cannedACL(s *hadoop.Settings) types.ObjectCannedACL {
	var choices []string
	bySpelling := map[string]types.ObjectCannedACL{}
	for _, acl := range types.ObjectCannedACL("").Values() {
		for _, spelling := range []string{string(acl), strings.ReplaceAll(string(acl), "-", "")} {
			choices, bySpelling[spelling] = append(choices, spelling), acl
		}
	}
	return bySpelling[s.OneOf("fs.s3a.acl.default", "", choices...)]
}
