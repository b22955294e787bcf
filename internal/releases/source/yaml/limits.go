package yaml

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// docs/reference/release-limits.md states these limits.
const (
	maxSourceBytes    = 256 << 20
	maxObjects        = 50_000
	maxDocumentValues = 1_000_000
	maxSourceAliases  = 64 << 20
)

var (
	errTooLarge   = fmt.Errorf("the source is larger than the limit of %d MiB; split it into several releases", maxSourceBytes>>20)
	errTooMany    = errors.New("the source has more than the limit of 50,000 objects; split it into several releases")
	errTooAliased = fmt.Errorf("the source's YAML aliases expand to more than the limit of %d MiB; use fewer aliases", maxSourceAliases>>20)
)

const tooLong = "the document has more than the limit of a million lines and commas; split it"

// isTooLong bounds a document's tree, in which a value of two bytes takes a hundred.
func isTooLong(d textfile.Document) bool {
	return bytes.Count(d.Text, newline)+bytes.Count(d.Text, []byte(",")) > maxDocumentValues
}

// A Budget counts what one source has used. It is safe for concurrent use.
type Budget struct {
	// Disk is where it reads.
	Disk *disk.Disk

	Bytes, Objects, aliases atomic.Int64

	unfilled bool
}

// Err returns the reason to stop reading, if ctx has ended or a limit has been passed.
func (b *Budget) Err(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case b.Bytes.Load() > maxSourceBytes:
		return errTooLarge
	case b.Objects.Load() > maxObjects:
		return errTooMany
	case b.aliases.Load() > maxSourceAliases:
		return errTooAliased
	}
	return nil
}

// Trees parses a file's documents in turn, until there is a reason to stop.
func (b *Budget) Trees(ctx context.Context, file string, raw []byte) iter.Seq2[textfile.Document, *textfile.Tree] {
	return func(yield func(textfile.Document, *textfile.Tree) bool) {
		for d := range textfile.Documents(file, raw) {
			if !b.parse(ctx, d, yield) {
				return
			}
		}
	}
}

func (b *Budget) parse(ctx context.Context, d textfile.Document, yield func(textfile.Document, *textfile.Tree) bool) (more bool) {
	for t := range d.Trees() {
		b.aliases.Add(int64(t.Aliased))
		if b.Err(ctx) != nil || !yield(d, &t) {
			return false
		}
	}
	return true
}
