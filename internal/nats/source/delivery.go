package source

import (
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// delivery is what a reader needs of a message's metadata.
type delivery struct {
	position, count, pending uint64 // count is the consumer's sequence
	stamp                    time.Time
}

// deliveryOf reads the usual reply subjects itself. Metadata takes 240 ns, more than all the rest of receiving a message.
func deliveryOf(msg jetstream.Msg) (delivery, error) {
	if d, ok := parseReply(msg.Reply()); ok {
		return d, nil
	}
	meta, err := msg.Metadata()
	if err != nil {
		return delivery{}, err
	}
	return delivery{position: meta.Sequence.Stream, count: meta.Sequence.Consumer, pending: meta.NumPending, stamp: meta.Timestamp}, nil
}

// parseReply reads $JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.DELIVERIES.POSITION.COUNT.STAMP.PENDING.
func parseReply(reply string) (d delivery, ok bool) {
	if dots := strings.Count(reply, "."); dots != 8 && dots != 10 || !strings.HasPrefix(reply, "$JS.ACK.") {
		return d, false
	}
	var numbers [4]uint64
	for i := range numbers {
		dot := strings.LastIndexByte(reply, '.')
		number, err := strconv.ParseUint(reply[dot+1:], 10, 64)
		if err != nil {
			return d, false
		}
		numbers[i], reply = number, reply[:dot]
	}
	return delivery{pending: numbers[0], stamp: time.Unix(0, int64(numbers[1])), count: numbers[2], position: numbers[3]}, true
}
