package kafka

import (
	"errors"
	"fmt"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
)

var (
	// ErrFenced means that the group has moved on without this member. The
	// request certainly had no effect, and the partitions may have a new owner.
	ErrFenced = errors.New("no longer a member of this generation of the group")

	// ErrCommitInDoubt means that a commit got no reply, and may land at any time
	// while its generation lasts.
	ErrCommitInDoubt = errors.New("an offset commit got no reply")

	// ErrForeignGroup means that the group's members speak another protocol.
	ErrForeignGroup = errors.New("the group is in use by members of another kind")

	// ErrTopicReplaced means that a topic was deleted, and perhaps created again.
	// Offsets in the old one mean nothing in the new.
	ErrTopicReplaced = errors.New("the topic was deleted")

	// ErrTruncated means that a partition has lost records that were read from it.
	// Their offsets may belong to others.
	ErrTruncated = errors.New("the log was truncated")
)

// transportError is a request that got no usable reply.
type transportError struct {
	addr string
	err  error
	// sent is set if it may have been applied, or may still be.
	sent bool
}

func (e transportError) Error() string { return fmt.Sprintf("broker %s: %v", e.addr, e.err) }

func (e transportError) Unwrap() error { return e.err }

// brokerError returns nil for no error. It uses franz-go's table, since sarama's
// does not say which codes are retriable.
func brokerError(code sarama.KError) error { return kerr.ErrorForCode(int16(code)) }

// explained adds the text that some replies carry beside their code.
func explained(code sarama.KError, message *string) error {
	err := brokerError(code)
	if err != nil && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

// isPassing reports whether the same request may succeed later.
func isPassing(err error) bool {
	if _, ok := errors.AsType[transportError](err); !ok {
		return kerr.IsRetriable(err)
	}
	_, unencodable := errors.AsType[sarama.PacketEncodingError](err)
	return !unencodable &&
		!errors.Is(err, errRefused) &&
		!errors.Is(err, sarama.ErrUnsupportedVersion)
}
