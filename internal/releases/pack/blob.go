package pack

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
)

// docs/reference/targets.md states these limits. The first two are on what is sent, which is compressed.
const (
	MaxBlobBytes   = 32 << 20
	MaxSourceBytes = 64 << 20

	maxUnpackedBytes = 128 << 20
	maxHeldBytes     = 1 << 30
	maxItems         = 100_000
	maxBlobs         = 1000
	// maxSpecBytes keeps a Source small. A longer spec goes into a blob.
	maxSpecBytes = 16 << 10
)

// A size is that of a blob, or of all that a source has.
type size struct{ sent, unpacked, items int }

func (s size) plus(other size) size {
	return size{s.sent + other.sent, s.unpacked + other.unpacked, s.items + other.items}
}

// check takes the limit on the bytes that are sent.
func (s size) check(what string, limit int) error {
	const advice = "leave large files out, or split the release"
	switch {
	case s.unpacked > maxUnpackedBytes:
		return fmt.Errorf("%s has %s unpacked, and the limit for a worker is %d MiB; %s", what, mib(s.unpacked), maxUnpackedBytes>>20, advice)
	case s.items > maxItems:
		return fmt.Errorf("%s has %d files and paths, and the limit for a worker is %d; split the release", what, s.items, maxItems)
	case s.sent > limit:
		return fmt.Errorf("%s has %s compressed, and the limit for a worker is %d MiB; %s", what, mib(s.sent), limit>>20, advice)
	}
	return nil
}

// mib rounds up, so that what is over a limit is not shown to be at it.
func mib(bytes int) string {
	tenths := (int64(bytes)*10 + 1<<20 - 1) >> 20
	return fmt.Sprintf("%d.%d MiB", tenths/10, tenths%10)
}

func sizeOf(items []disk.Item) size {
	s := size{items: len(items)}
	for _, item := range items {
		s.unpacked += len(item.Name) + len(item.Data)
	}
	return s
}

func digestOf(blob []byte) string { return fmt.Sprintf("%x", sha256.Sum256(blob)) }

// encode returns a blob: gzip of each item's name and data, each after its length as a varint.
func encode(items []disk.Item) []byte {
	var blob bytes.Buffer
	w := gzip.NewWriter(&blob)
	for _, item := range items {
		for _, field := range [][]byte{[]byte(item.Name), item.Data} {
			// A buffer does not fail.
			_, _ = w.Write(binary.AppendUvarint(nil, uint64(len(field))))
			_, _ = w.Write(field)
		}
	}
	_ = w.Close()
	return blob.Bytes()
}

var errExpands = fmt.Errorf("it unpacks to more than the limit of %d MiB or of %d files", maxUnpackedBytes>>20, maxItems)

// decode stops where the source, which has the given size already, would pass a limit.
func decode(blob []byte, used size) (items []disk.Item, _ error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(blob))
	if err != nil {
		return nil, err
	}
	r := bufio.NewReader(unzipped)
	field := func() ([]byte, error) {
		length, err := binary.ReadUvarint(r)
		if err != nil {
			return nil, err
		} else if length > uint64(maxUnpackedBytes-used.unpacked) {
			return nil, errExpands
		}
		used.unpacked += int(length)
		data := make([]byte, length)
		_, err = io.ReadFull(r, data)
		return data, err
	}
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return items, nil
		} else if used.items+len(items) >= maxItems {
			return nil, errExpands
		}
		name, err := field()
		if err != nil {
			return nil, err
		}
		data, err := field()
		if err != nil {
			return nil, err
		}
		items = append(items, disk.Item{Name: string(name), Data: data})
	}
}
