package queue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Kind says what a message is. A reader passes over those that it does not know.
type Kind byte

const (
	// Open begins a connection, with a [Dialing] or an [Opening].
	Open Kind = iota + 1
	// Part is some of a frame, and Frame is the rest.
	Part
	Frame
	// Close ends a connection. Its data, if any, says why.
	Close
	// Epoch keeps a stream alive. Its position changes when the hub's database has failed over, and may have lost messages.
	Epoch
	// Due has a list of each [Topic] that has orders for a worker.
	Due
	// Blob is one that a session stores.
	Blob
)

const (
	// MaxPart is the most that one message has of a frame, so that no frame takes much of a hub's memory.
	MaxPart = 256 << 10
	// MaxBatch and MaxBatchMessages bound what is posted at once.
	MaxBatch         = 1 << 20
	MaxBatchMessages = 256

	headerSize = 14
)

// Message travels in binary, since JSON would cost more than all else that happens to a frame: a byte each for the kind and
// the length of Conn, four for that of Data, and eight for the position, all big-endian, and then Conn and Data.
type Message struct {
	Kind Kind
	// Position orders a mailbox. The hub sets it.
	Position int64
	Conn     string
	Data     []byte
}

func (m Message) size() int { return headerSize + len(m.Conn) + len(m.Data) }

// Append encodes the message.
func (m Message) Append(to []byte) []byte {
	to = binary.BigEndian.AppendUint32(append(to, byte(m.Kind), byte(len(m.Conn))), uint32(len(m.Data)))
	to = binary.BigEndian.AppendUint64(to, uint64(m.Position))
	return append(append(to, m.Conn...), m.Data...)
}

// ReadMessage takes one with up to limit bytes of data. It returns [io.EOF] only between messages.
func ReadMessage(r io.Reader, limit int) (Message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	name, size := int(header[1]), int64(binary.BigEndian.Uint32(header[2:]))
	if size > int64(limit) {
		return Message{}, fmt.Errorf("a message has %d bytes, and the limit is %d", size, limit)
	}
	rest := make([]byte, name+int(size))
	if _, err := io.ReadFull(r, rest); errors.Is(err, io.EOF) {
		return Message{}, io.ErrUnexpectedEOF
	} else if err != nil {
		return Message{}, err
	}
	return Message{Kind(header[0]), int64(binary.BigEndian.Uint64(header[6:])), string(rest[:name]), rest[name:]}, nil
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("%w%.0w", fmt.Errorf(format, args...), releases.ErrUnavailable)
}

// Check says why a connection that needs a protocol cannot be made, if it cannot.
func (s *Standing) Check(target string, protocol int) error {
	switch {
	case s.Refusal != "":
		return errors.New(s.Refusal)
	case s.Protocol == 0:
		return fmt.Errorf("worker %s of target %s is too old for releases, or has them turned off; upgrade it, or turn them on", s.Worker, target)
	case s.Protocol < protocol:
		return fmt.Errorf("worker %s of target %s is too old: it speaks protocol %d for releases, and this needs %d; upgrade it",
			s.Worker, target, s.Protocol, protocol)
	case !s.Online:
		return unavailable("worker %s of target %s is offline", s.Worker, target)
	}
	return nil
}
