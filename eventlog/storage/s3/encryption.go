package s3

import (
	"crypto/md5"
	"encoding/base64"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
)

// encryption is what requests say about encryption at rest.
type encryption struct {
	method types.ServerSideEncryption
	kmsKey *string

	// A key of the customer's own goes with every read, too.
	algorithm, key, keyMD5 *string
}

func encryptionOf(s *hadoop.Settings) (e encryption, err error) {
	setting := "fs.s3a.encryption.algorithm"
	if s.Get(setting) == "" {
		setting = "fs.s3a.server-side-encryption-algorithm"
	}
	key := s.Get("fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key")
	switch s.OneOf(setting, "", "AES256", "SSE-KMS", "DSSE-KMS", "SSE-C") {
	case "AES256":
		e.method = types.ServerSideEncryptionAes256
	case "SSE-KMS":
		e.method, e.kmsKey = types.ServerSideEncryptionAwsKms, optional(key)
	case "DSSE-KMS":
		e.method, e.kmsKey = types.ServerSideEncryptionAwsKmsDsse, optional(key)
	case "SSE-C":
		raw, err := base64.StdEncoding.DecodeString(key)
		if err != nil || len(raw) != 32 {
			return e, errors.New("for SSE-C, fs.s3a.encryption.key must be 32 bytes in base64")
		}
		e.algorithm, e.key, e.keyMD5 = new("AES256"), &key, digest(raw)
	}
	return e, nil
}

func digest(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}
