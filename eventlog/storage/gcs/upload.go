package gcs

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"

	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
)

// upload is a resumable upload. GCS skips the bytes that it already has, so a
// part can be sent again after any failure.
type upload struct {
	*bucket
	key, writerID string
	replaces      string // the generation that the object must have: "0" for none, empty for any
	session       string
	sent          int64
	checksum      uint32
}

func (b *bucket) Upload(key, writerID string) object.Upload {
	return &upload{bucket: b, key: key, writerID: writerID, replaces: "0"}
}

func (u *upload) start(ctx context.Context) error {
	address := u.address("/upload"+api+u.path, map[string]string{"uploadType": "resumable", "name": u.key, "ifGenerationMatch": u.replaces})
	metadata := map[string]string{object.WriterIDKey: u.writerID}
	_, header, err := post[any](ctx, u.bucket, address, map[string]any{"name": u.key, "metadata": metadata})
	u.session = header.Get("Location")
	return err
}

func (u *upload) Send(ctx context.Context, part []byte) error {
	_, err := u.put(ctx, part, false)
	return err
}

func (u *upload) Commit(ctx context.Context, tail []byte, _ string) (string, error) {
	try := *u // a failure leaves u as it was, with no session unless parts were sent
	return try.put(ctx, tail, true)
}

// put returns once GCS has all of data, which may take it several requests.
func (u *upload) put(ctx context.Context, data []byte, last bool) (generation string, err error) {
	if u.session == "" {
		if err := u.start(ctx); err != nil {
			return "", err
		}
	}
	u.checksum = crc32.Update(u.checksum, crc32.MakeTable(crc32.Castagnoli), data)
	end, total, header := u.sent+int64(len(data)), "*", http.Header{}
	if last {
		total = strconv.FormatInt(end, 10)
		header.Set("X-Goog-Hash", "crc32c="+base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, u.checksum)))
	}
	for {
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", u.sent, end-1, total))
		if len(data) == 0 {
			header.Set("Content-Range", "bytes */"+total)
		}
		made, answer, err := call[resource](ctx, u.bucket, request{method: http.MethodPut, url: u.session, header: header, body: data})
		if err != nil || last && made.Name != "" {
			return made.Generation, err
		}
		var kept int64 // the last byte that GCS has
		if _, err := fmt.Sscanf(answer.Get("Range"), "bytes=0-%d", &kept); err != nil || kept < u.sent || kept >= end {
			return "", errors.New("the server did not keep what was uploaded")
		}
		data, u.sent = data[kept+1-u.sent:], kept+1
		if len(data) == 0 && !last {
			return "", nil
		}
	}
}

// Abort has nothing to do: an unfinished upload is free, and expires in a week.
func (u *upload) Abort(context.Context) error { return nil }
