package azure

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// upload is a block blob. Each commit lists the parts, and one more block for the tail.
type upload struct {
	client   *blockblob.Client
	writerID string
	parts    []string
	staged   int
}

func (b bucket) Upload(key, writerID string) object.Upload {
	return &upload{client: b.client.NewBlockBlobClient(key), writerID: writerID}
}

// stage returns blocks with data added as a new block.
func (u *upload) stage(ctx context.Context, blocks []string, data []byte) ([]string, error) {
	u.staged++
	id := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.8s%010d", u.writerID, u.staged))
	sum := md5.Sum(data)
	_, err := u.client.StageBlock(ctx, id, streaming.NopCloser(bytes.NewReader(data)),
		&blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(sum[:])})
	return append(slices.Clip(blocks), id), convertError(err)
}

func (u *upload) Send(ctx context.Context, part []byte) (err error) {
	u.parts, err = u.stage(ctx, u.parts, part)
	return err
}

func (u *upload) Commit(ctx context.Context, tail []byte, version string) (_ string, err error) {
	blocks := u.parts
	if len(tail) > 0 {
		if blocks, err = u.stage(ctx, blocks, tail); err != nil {
			return "", err
		}
	}
	condition := &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	if version != "" {
		condition = &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))}
	}
	out, err := u.client.CommitBlockList(ctx, blocks, &blockblob.CommitBlockListOptions{
		Metadata:         map[string]*string{object.WriterIDKey: &u.writerID},
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: condition},
	})
	return string(value(out.ETag)), convertError(err)
}

// Abort has nothing to do: Azure drops uncommitted blocks after a week.
func (u *upload) Abort(context.Context) error { return nil }
