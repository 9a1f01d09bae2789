package natsconn

import (
	"errors"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream error codes that package jetstream has no name for.
const (
	CodeNoPeers       jetstream.ErrorCode = 10005 // too few servers for the replicas asked for
	codeNotLeader     jetstream.ErrorCode = 10009
	codeStoreFailed   jetstream.ErrorCode = 10077 // the stream is full, for one
	codeStreamOffline jetstream.ErrorCode = 10118
)

// IsTemporary reports whether a request that failed with err may succeed if it is repeated: the server did not answer,
// is overloaded, or is electing a leader. "Stream not found" counts, since a server may not yet know of a new stream.
func IsTemporary(err error) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return !errors.Is(err, nats.ErrConnectionClosed)
	}
	switch answer.ErrorCode {
	case codeNotLeader, codeStreamOffline, jetstream.JSErrCodeStreamNotFound:
		return true
	case codeStoreFailed:
		return false
	}
	return answer.Code == http.StatusServiceUnavailable || answer.Code == http.StatusTooManyRequests
}
