package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// upload is one request for a small object, and a multipart upload otherwise.
type upload struct {
	*bucket
	target      *string
	metadata    map[string]string
	ifNoneMatch *string
	id          *string
	parts       []types.CompletedPart
}

func (b *bucket) Upload(key, stamp string) object.Upload {
	u := &upload{bucket: b, target: &key, metadata: map[string]string{object.StampKey: stamp}}
	if b.conditional {
		u.ifNoneMatch = new("*")
	}
	return u
}

// addPart numbers the part that send stores, and starts the upload if need be.
func (u *upload) addPart(ctx context.Context, send func(number *int32) (etag *string, err error)) error {
	if u.id == nil {
		out, err := u.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
			Bucket: u.name, RequestPayer: u.payer, Key: u.target, Metadata: u.metadata, ACL: u.acl,
			ServerSideEncryption: u.method, SSEKMSKeyId: u.kmsKey,
			SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
		})
		if err != nil {
			return explain(err)
		}
		u.id = out.UploadId
	}
	number := new(int32(len(u.parts) + 1))
	etag, err := send(number)
	u.parts = append(u.parts, types.CompletedPart{PartNumber: number, ETag: etag})
	return explain(err)
}

func (u *upload) Send(ctx context.Context, part []byte) error {
	return u.addPart(ctx, func(number *int32) (*string, error) {
		out, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, PartNumber: number,
			Body: bytes.NewReader(part), ContentMD5: digest(part),
			SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
		})
		if err != nil {
			return nil, err
		}
		return out.ETag, nil
	})
}

func (u *upload) Commit(ctx context.Context, tail []byte, _ string) (string, error) {
	if u.id != nil {
		if err := u.Send(ctx, tail); err != nil {
			return "", err
		}
		return u.complete(ctx)
	}
	out, err := u.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, Metadata: u.metadata, ACL: u.acl, IfNoneMatch: u.ifNoneMatch,
		Body: bytes.NewReader(tail), ContentMD5: digest(tail),
		ServerSideEncryption: u.method, SSEKMSKeyId: u.kmsKey,
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
	})
	if err != nil {
		return "", explain(err)
	}
	return aws.ToString(out.ETag), nil
}

func (u *upload) complete(ctx context.Context) (string, error) {
	out, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, IfNoneMatch: u.ifNoneMatch,
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: u.parts},
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
	})
	if err != nil {
		return "", explain(err)
	}
	return aws.ToString(out.ETag), nil
}

func (u *upload) Abort(ctx context.Context) error {
	if u.id == nil {
		return nil
	}
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id})
	if err = explain(err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// copyPartSize is the most that one request copies. S3 allows 5 GB, but stays
// silent for too long over that much.
const copyPartSize = 128 << 20

func (b *bucket) Copy(ctx context.Context, from object.Object, to string) error {
	source := new(httpbinding.EscapePath(*b.name+"/"+from.Key, false))
	if from.Size <= copyPartSize {
		_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: b.name, RequestPayer: b.payer, Key: &to, CopySource: source, ACL: b.acl,
			ServerSideEncryption: b.method, SSEKMSKeyId: b.kmsKey,
			SSECustomerAlgorithm: b.algorithm, SSECustomerKey: b.key, SSECustomerKeyMD5: b.keyMD5,
			CopySourceSSECustomerAlgorithm: b.algorithm, CopySourceSSECustomerKey: b.key, CopySourceSSECustomerKeyMD5: b.keyMD5,
		})
		return explain(err)
	}
	u := &upload{bucket: b, target: &to}
	var err error
	for offset := int64(0); offset < from.Size && err == nil; offset += copyPartSize {
		err = u.copyPart(ctx, source, from.Version, object.Span{Offset: offset, Length: min(copyPartSize, from.Size-offset)})
	}
	if err == nil {
		_, err = u.complete(ctx)
	}
	if err != nil {
		return errors.Join(err, u.Abort(ctx))
	}
	return nil
}

func (u *upload) copyPart(ctx context.Context, source *string, version string, span object.Span) error {
	return u.addPart(ctx, func(number *int32) (*string, error) {
		out, err := u.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, PartNumber: number,
			CopySource: source, CopySourceRange: new(span.String()), CopySourceIfMatch: &version,
			SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
			CopySourceSSECustomerAlgorithm: u.algorithm, CopySourceSSECustomerKey: u.key, CopySourceSSECustomerKeyMD5: u.keyMD5,
		})
		if err != nil {
			return nil, err
		}
		if out.CopyPartResult == nil {
			return nil, errors.New("the server did not confirm the copy of a part")
		}
		return out.CopyPartResult.ETag, nil
	})
}
