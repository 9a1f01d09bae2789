package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/internal/panics"
)

const (
	// minPartSize is S3's least for any part but the last.
	minPartSize = 5 << 20

	// copyPartSize is about the most that one request copies. S3 allows 5 GB, but
	// stays silent for too long over that much.
	copyPartSize = 128 << 20

	parallelCopies = 32
)

func (b *bucket) copySource(key string) *string {
	return new(httpbinding.EscapePath(*b.name+"/"+key, false))
}

func (b *bucket) Copy(ctx context.Context, from object.Object, to string) error {
	if from.Size <= copyPartSize {
		_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: b.name, RequestPayer: b.payer, Key: &to, CopySource: b.copySource(from.Key), ACL: b.acl,
			ServerSideEncryption: b.method, SSEKMSKeyId: b.kmsKey,
			SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.key, SSECustomerKeyMD5: b.keyMD5,
			CopySourceSSECustomerAlgorithm: b.algorithm, CopySourceSSECustomerKey: b.key, CopySourceSSECustomerKeyMD5: b.keyMD5,
		})
		return convertError(err)
	}
	u := &upload{bucket: b, target: &to, kept: from}
	if _, err := u.Commit(ctx, nil, ""); err != nil {
		return errors.Join(err, u.Abort(ctx))
	}
	return nil
}

// spansOf cuts size bytes into spans of the given length. The last takes in a rest that is too short for a part.
func spansOf(size, length int64) (spans []object.Span) {
	for offset := int64(0); offset < size; offset += length {
		if size-offset < length+minPartSize {
			length = size - offset
		}
		spans = append(spans, object.Span{Offset: offset, Length: length})
	}
	return spans
}

// keptParts makes the upload's first parts out of the object that it keeps.
func (u *upload) keptParts(ctx context.Context) ([]types.CompletedPart, error) {
	u.sourceIfMatch = &u.kept.Version
	parts, err := u.partsOf(ctx, copyPartSize, parallelCopies, u.copyPart)
	switch {
	case object.IsUnsupported(err):
		return u.partsOf(ctx, object.PartSize, 1, u.resendPart)
	case errors.Is(err, fs.ErrExist):
		// Some compatible stores, SeaweedFS among them, have two ETags for an object that was made of parts.
		now, _ := u.Head(ctx, u.kept.Key)
		if now.WriterID != "" && now.WriterID == u.kept.WriterID && now.Size == u.kept.Size {
			u.kept.Version, u.sourceIfMatch = now.Version, nil
			return u.partsOf(ctx, copyPartSize, parallelCopies, u.copyPart)
		}
	}
	return parts, err
}

// A partMaker stores a span of the kept object as a part, and returns its ETag.
type partMaker func(ctx context.Context, number *int32, span object.Span) (*string, error)

func (u *upload) partsOf(ctx context.Context, length int64, atOnce int, makePart partMaker) ([]types.CompletedPart, error) {
	spans := spansOf(u.kept.Size, length)
	parts := make([]types.CompletedPart, len(spans))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, span := range spans {
		parts[i].PartNumber = new(int32(i + 1))
		group.Go(func() error {
			return panics.Catch("copy", func() (err error) {
				parts[i].ETag, err = makePart(ctx, parts[i].PartNumber, span)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return parts, nil
}

func (u *upload) copyPart(ctx context.Context, number *int32, span object.Span) (*string, error) {
	in := &s3.UploadPartCopyInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, PartNumber: number,
		CopySource: u.copySource(u.kept.Key), CopySourceIfMatch: u.sourceIfMatch,
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
		CopySourceSSECustomerAlgorithm: u.algorithm, CopySourceSSECustomerKey: u.key, CopySourceSSECustomerKeyMD5: u.keyMD5,
	}
	if span.Length < u.kept.Size { // S3 copies a range only of an object over 5 MB
		in.CopySourceRange = new(span.String())
	}
	out, err := u.client.UploadPartCopy(ctx, in)
	if err != nil {
		return nil, convertError(err)
	}
	if out.CopyPartResult == nil {
		return nil, errors.New("the server did not confirm the copy of a part")
	}
	return out.CopyPartResult.ETag, nil
}

// resendPart reads a span back and uploads it, for a compatible store that cannot copy into a part.
func (u *upload) resendPart(ctx context.Context, number *int32, span object.Span) (*string, error) {
	content, err := u.Get(ctx, u.kept.Key, span)
	if err != nil {
		return nil, err
	}
	defer content.Body.Close()
	if content.Length != span.Length || content.Version != u.kept.WriterID && content.Version != u.kept.Version {
		return nil, fmt.Errorf("%s has changed while it was being copied", u.kept.Key)
	}
	part := make([]byte, span.Length)
	if _, err := io.ReadFull(content.Body, part); err != nil {
		return nil, err
	}
	return u.sendPart(ctx, number, part)
}
