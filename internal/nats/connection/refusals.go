package connection

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The codes of the server's refusals that come of a limit.
const (
	errCodeAccountFull     jetstream.ErrorCode = 10002
	errCodeNoPeers         jetstream.ErrorCode = 10005
	errCodeServerFull      jetstream.ErrorCode = 10023
	errCodeMostConsumers   jetstream.ErrorCode = 10026
	errCodeMostStreams     jetstream.ErrorCode = 10027
	errCodeStorageExceeded jetstream.ErrorCode = 10047
	errCodeStoreFailed     jetstream.ErrorCode = 10077
	errCodeNoTier          jetstream.ErrorCode = 10120
	errCodeBatchTooLarge   jetstream.ErrorCode = 10199
)

// refusedWith reports whether NATS has refused a request with a code, and with a description that has the words.
func refusedWith(err error, code jetstream.ErrorCode, words string) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code && strings.Contains(refusal.Description, words)
}

// IsWrongSequence reports whether a write was refused because the sequence that it expected is not the last.
func IsWrongSequence(err error) bool {
	return refusedWith(err, jetstream.JSErrCodeStreamWrongLastSequence, "") ||
		refusedWith(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant, "")
}

// LacksStorage reports whether a stream was not created or changed because the server has promised all its storage to others.
func LacksStorage(err error) bool {
	return refusedWith(err, errCodeStorageExceeded, "") || refusedWith(err, errCodeNoPeers, "insufficient storage")
}

// IsFull reports whether a message was refused because its stream, the account or the server has reached its size.
func IsFull(err error) bool {
	return isStreamFull(err) || refusedWith(err, errCodeAccountFull, "") || refusedWith(err, errCodeServerFull, "")
}

func isStreamFull(err error) bool { return refusedWith(err, errCodeStoreFailed, "maximum bytes") }

// BatchLimit returns how many messages the server takes in an atomic batch, if err is its refusal of more. Otherwise it returns 0.
func BatchLimit(err error) (messages int) {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeBatchTooLarge {
		_, _ = fmt.Sscanf(refusal.Description, "atomic publish batch is too large: %d", &messages) // 0 says that it is not known
	}
	return messages
}

// Explain adds to a refusal the setting of NATS that causes it. It returns any other error, and nil, as it is.
func Explain(err error) error {
	var advice string
	switch {
	case LacksStorage(err):
		advice = "the max_bytes of the streams add up to the limit of the NATS server or account; lower them, or raise that limit. " +
			"A server without max_file_store takes three quarters of the disk that is free when it starts"
	case isStreamFull(err):
		advice = "raise the stream's max_bytes"
	case refusedWith(err, errCodeAccountFull, ""):
		advice = "the NATS account is full; raise its max_file, or limit its other streams"
	case refusedWith(err, errCodeServerFull, ""):
		advice = "the NATS server is full; raise its max_file_store, or limit its other streams"
	case refusedWith(err, errCodeMostStreams, ""):
		advice = "raise the account's max_streams"
	case refusedWith(err, errCodeMostConsumers, ""):
		advice = "raise max_consumers of the stream or the account, or the server's default_max_consumers"
	case refusedWith(err, errCodeBatchTooLarge, ""):
		advice = "the server's batch.max_msgs has been lowered; restart cepd"
	case errors.Is(err, nats.ErrMaxPayload):
		advice = "raise max_payload of the NATS server or account"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, advice)
}
