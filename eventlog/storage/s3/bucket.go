package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// bucket implements [object.Bucket].
type bucket struct {
	client      *s3.Client
	name        *string
	payer       types.RequestPayer
	acl         types.ObjectCannedACL
	conditional bool // the store understands If-None-Match and If-Match on a write
	encryption
}

func (b *bucket) List(ctx context.Context, q object.Query) (object.Page, error) {
	out, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: b.name, RequestPayer: b.payer,
		Prefix: &q.Prefix, Delimiter: optional(q.Delimiter), ContinuationToken: optional(q.Token), MaxKeys: optional(q.Limit),
	})
	if err != nil {
		return object.Page{}, convertError(err)
	}
	var page object.Page
	if aws.ToBool(out.IsTruncated) {
		if page.Next = aws.ToString(out.NextContinuationToken); page.Next == "" {
			return object.Page{}, errors.New("the server cut a listing short with no token for the rest: it lacks ListObjectsV2")
		}
	}
	for _, o := range out.Contents {
		page.Objects = append(page.Objects, object.Object{
			Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), ModTime: aws.ToTime(o.LastModified),
		})
	}
	for _, p := range out.CommonPrefixes {
		page.Objects = append(page.Objects, object.Object{Key: aws.ToString(p.Prefix)})
	}
	return page, nil
}

func (b *bucket) Head(ctx context.Context, key string) (object.Object, error) {
	out, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: b.name, RequestPayer: b.payer, Key: &key,
		SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.key, SSECustomerKeyMD5: b.keyMD5,
	})
	if err != nil {
		return object.Object{}, convertError(err)
	}
	return object.Object{
		Key: key, Size: aws.ToInt64(out.ContentLength), ModTime: aws.ToTime(out.LastModified),
		Version: aws.ToString(out.ETag), WriterID: out.Metadata[object.WriterIDKey],
	}, nil
}

func (b *bucket) Get(ctx context.Context, key string, span object.Span) (object.Content, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: b.name, RequestPayer: b.payer, Key: &key, Range: new(span.String()),
		SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.key, SSECustomerKeyMD5: b.keyMD5,
	})
	if err != nil {
		return object.Content{}, convertError(err)
	}
	// The ETag of a file of ours changes as it grows, and its writer id does not.
	version := cmp.Or(out.Metadata[object.WriterIDKey], aws.ToString(out.ETag))
	length := *cmp.Or(out.ContentLength, new(int64(-1)))
	return object.Content{Body: out.Body, Length: length, ContentRange: aws.ToString(out.ContentRange), Version: version}, nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, RequestPayer: b.payer, Key: &key})
	return convertError(err)
}

// convertError shortens S3's error responses. Those of a credentials service stay as they
// are: its 404 does not mean that a log is gone.
func convertError(err error) error {
	var service string
	for e := err; e != nil; e = errors.Unwrap(e) {
		if op, ok := errors.AsType[*smithy.OperationError](e); ok {
			service = op.ServiceID
		}
	}
	answer, answered := errors.AsType[*awshttp.ResponseError](err)
	reason, hasReason := errors.AsType[smithy.APIError](err)
	if service != s3.ServiceID || !answered || !hasReason {
		return err
	}
	status := answer.HTTPStatusCode()
	if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); status == http.StatusMovedPermanently {
		return object.StatusError(status, "the bucket is in another region; set fs.s3a.endpoint.region", region)
	}
	return object.StatusError(status, reason.ErrorCode()+":", reason.ErrorMessage())
}

// optional returns nil for a zero value, which the SDK would otherwise send.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
