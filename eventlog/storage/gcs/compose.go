package gcs

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// minComposed is the size below which sending an object again is cheaper than two more requests.
const minComposed = 256 << 10

func (b *bucket) replace(old object.Object, keep bool) object.Upload {
	if !keep {
		return &upload{bucket: b, key: old.Key, writerID: old.WriterID, replaces: old.Version}
	}
	dir, name := path.Split(old.Key)
	return &composition{upload: upload{bucket: b, key: dir + "." + name + storage.TailSuffix}, old: old}
}

// A composition adds to an object: it uploads the new bytes as a hidden object,
// and has the service join the two.
type composition struct {
	upload
	old        object.Object
	generation string // of the hidden object, once it is uploaded
}

func (c *composition) Commit(ctx context.Context, tail []byte, _ string) (_ string, err error) {
	if c.generation == "" {
		if c.generation, err = c.upload.Commit(ctx, tail, ""); err != nil {
			return "", err
		}
	}
	metadata := map[string]string{object.WriterIDKey: c.old.WriterID}
	address := c.address(api+c.pathOf(c.old.Key)+"/compose", map[string]string{"ifGenerationMatch": c.old.Version})
	made, _, err := post[resource](ctx, c.bucket, address, map[string]any{
		"sourceObjects": []map[string]string{{"name": c.old.Key, "generation": c.old.Version}, {"name": c.key, "generation": c.generation}},
		"destination":   map[string]any{"contentType": "application/octet-stream", "metadata": metadata},
	})
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) { // no later try needs it
		_ = c.Abort(ctx) // if it stays, it goes with the log
	}
	return made.Generation, err
}

// Abort deletes the hidden object.
func (c *composition) Abort(ctx context.Context) error { return c.Delete(ctx, c.key) }
