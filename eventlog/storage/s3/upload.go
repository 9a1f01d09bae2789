package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// upload is one request for a small object, and a multipart upload otherwise.
type upload struct {
	*bucket
	target               *string
	metadata             map[string]string
	ifNoneMatch, ifMatch *string
	kept                 object.Object // the content starts with this object's, unless its size is 0
	sourceIfMatch        *string
	id                   *string
	parts                []types.CompletedPart
}

func (b *bucket) newUpload(key, writerID string) *upload {
	return &upload{bucket: b, target: &key, metadata: map[string]string{object.WriterIDKey: writerID}}
}

func (b *bucket) Upload(key, writerID string) object.Upload {
	u := b.newUpload(key, writerID)
	if b.conditional {
		u.ifNoneMatch = new("*")
	}
	return u
}

func (b *bucket) replace(old object.Object, keep bool) object.Upload {
	u := b.newUpload(old.Key, old.WriterID)
	u.kept = old
	if !keep {
		u.kept.Size = 0
	}
	if b.conditional {
		u.ifMatch = &u.kept.Version
	}
	return u
}

// start begins the multipart upload with the kept object's parts, unless that is done.
func (u *upload) start(ctx context.Context) (err error) {
	if u.id == nil {
		out, err := u.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
			Bucket: u.name, RequestPayer: u.payer, Key: u.target, Metadata: u.metadata, ACL: u.acl,
			ServerSideEncryption: u.method, SSEKMSKeyId: u.kmsKey,
			SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
		})
		if err != nil {
			return convertError(err)
		}
		u.id = out.UploadId
	}
	if len(u.parts) == 0 {
		u.parts, err = u.keptParts(ctx)
	}
	return err
}

// withPart uploads data, if there is any, and returns the parts so far followed by that one.
func (u *upload) withPart(ctx context.Context, data []byte) ([]types.CompletedPart, error) {
	if err := u.start(ctx); err != nil || len(data) == 0 {
		return u.parts, err
	}
	number := new(int32(len(u.parts) + 1))
	etag, err := u.sendPart(ctx, number, data)
	return append(u.parts, types.CompletedPart{PartNumber: number, ETag: etag}), err
}

func (u *upload) sendPart(ctx context.Context, number *int32, data []byte) (etag *string, err error) {
	out, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, PartNumber: number,
		Body: bytes.NewReader(data), ContentMD5: digest(data),
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
	})
	if err != nil {
		return nil, convertError(err)
	}
	return out.ETag, nil
}

func (u *upload) Send(ctx context.Context, part []byte) (err error) {
	u.parts, err = u.withPart(ctx, part)
	return err
}

func (u *upload) Commit(ctx context.Context, tail []byte, _ string) (string, error) {
	if u.id != nil || u.kept.Size > 0 {
		return u.complete(ctx, tail)
	}
	out, err := u.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, Metadata: u.metadata, ACL: u.acl,
		IfNoneMatch: u.ifNoneMatch, IfMatch: u.ifMatch, Body: bytes.NewReader(tail), ContentMD5: digest(tail),
		ServerSideEncryption: u.method, SSEKMSKeyId: u.kmsKey,
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
	})
	if err != nil {
		return "", convertError(err)
	}
	return aws.ToString(out.ETag), nil
}

func (u *upload) complete(ctx context.Context, tail []byte) (string, error) {
	parts, err := u.withPart(ctx, tail)
	if err != nil {
		return "", err
	}
	out, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id, IfNoneMatch: u.ifNoneMatch, IfMatch: u.ifMatch,
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: parts},
		SSECustomerAlgorithm: u.algorithm, SSECustomerKey: u.key, SSECustomerKeyMD5: u.keyMD5,
	})
	if err != nil {
		return "", convertError(err)
	}
	return aws.ToString(out.ETag), nil
}

func (u *upload) Abort(ctx context.Context) error {
	if u.id == nil {
		return nil
	}
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{
		Bucket: u.name, RequestPayer: u.payer, Key: u.target, UploadId: u.id,
	})
	if err = convertError(err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
