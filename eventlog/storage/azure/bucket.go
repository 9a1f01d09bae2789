package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/internal/retry"
)

// bucket implements [object.Bucket].
type bucket struct{ client *container.Client }

func (b bucket) List(ctx context.Context, q object.Query) (object.Page, error) {
	options := &container.ListBlobsHierarchyOptions{Prefix: &q.Prefix, Include: container.ListBlobsInclude{Metadata: true}}
	if q.Token != "" {
		options.Marker = &q.Token
	}
	if q.Limit > 0 {
		options.MaxResults = &q.Limit
	}
	var page object.Page
	var items []*container.BlobItem
	if q.Delimiter == "" {
		out, err := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
			Prefix: options.Prefix, Include: options.Include, Marker: options.Marker, MaxResults: options.MaxResults,
		}).NextPage(ctx)
		if err != nil {
			return page, convertError(err)
		}
		page.Next, items = value(out.NextMarker), value(out.Segment).BlobItems
	} else {
		out, err := b.client.NewListBlobsHierarchyPager(q.Delimiter, options).NextPage(ctx)
		if err != nil {
			return page, convertError(err)
		}
		page.Next, items = value(out.NextMarker), value(out.Segment).BlobItems
		for _, prefix := range value(out.Segment).BlobPrefixes {
			page.Objects = append(page.Objects, object.Object{Key: value(prefix.Name)})
		}
	}
	for _, item := range items {
		p := value(item.Properties)
		page.Objects = append(page.Objects, object.Object{
			Key: value(item.Name), IsDir: isFolder(item.Metadata), Size: value(p.ContentLength), ModTime: value(p.LastModified),
		})
	}
	return page, nil
}

func (b bucket) Head(ctx context.Context, key string) (object.Object, error) {
	out, err := b.client.NewBlobClient(key).GetProperties(ctx, nil)
	return object.Object{
		Key: key, IsDir: isFolder(out.Metadata), Size: value(out.ContentLength), ModTime: value(out.LastModified),
		Version: string(value(out.ETag)), WriterID: lookUp(out.Metadata, object.WriterIDKey),
	}, convertError(err)
}

func (b bucket) Get(ctx context.Context, key string, span object.Span) (object.Content, error) {
	// Go would otherwise unpack a blob that is stored with a Content-Encoding.
	ctx = policy.WithHTTPHeader(ctx, http.Header{"Accept-Encoding": {"identity"}})
	out, err := b.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range: blob.HTTPRange{Offset: span.Offset, Count: max(span.Length, 0)},
	})
	length := *cmp.Or(out.ContentLength, new(int64(-1)))
	return object.Content{
		Body: out.Body, Length: length, ContentRange: value(out.ContentRange), Version: string(value(out.ETag)),
	}, convertError(err)
}

// Copy waits for the service, which within an account is nearly always done at
// once. Until then the new blob is empty.
func (b bucket) Copy(ctx context.Context, from object.Object, to string) error {
	target := b.client.NewBlobClient(to)
	started, err := target.StartCopyFromURL(ctx, b.client.NewBlobClient(from.Key).URL(), nil)
	status, reason := value(started.CopyStatus), ""
	for err == nil && status == blob.CopyStatusTypePending {
		if !retry.Sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
		var now blob.GetPropertiesResponse
		now, err = target.GetProperties(ctx, nil)
		status, reason = value(now.CopyStatus), value(now.CopyStatusDescription)
	}
	if err == nil && status != blob.CopyStatusTypeSuccess {
		return fmt.Errorf("the copy ended as %q: %s", status, reason)
	}
	return convertError(err)
}

func (b bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, nil)
	return convertError(err)
}

// isFolder recognizes the blobs that stand for directories, both in a hierarchical
// namespace and as Hadoop's wasb driver makes them.
func isFolder(metadata map[string]*string) bool {
	return strings.EqualFold(lookUp(metadata, "hdi_isfolder"), "true")
}

// lookUp returns a metadata value. It ignores letter case, which HTTP headers do not keep.
func lookUp(metadata map[string]*string, name string) string {
	for key, v := range metadata {
		if strings.EqualFold(key, name) {
			return value(v)
		}
	}
	return ""
}

// convertError shortens the SDK's errors, and keeps a signature in the URL out of them.
func convertError(err error) error {
	if bloberror.HasCode(err, bloberror.BlobAlreadyExists) {
		return object.StatusError(http.StatusPreconditionFailed, string(bloberror.BlobAlreadyExists))
	}
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return object.StatusError(answer.StatusCode, answer.ErrorCode)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
