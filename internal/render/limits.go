package render

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// docs/sources.md states these limits.
const (
	maxSourceBytes     = 256 << 20
	maxObjects         = 50_000
	maxDepth           = 256
	maxDocumentAliases = 4 << 20
	maxSourceAliases   = 64 << 20

	// nodeWeight is charged for each aliased value on top of its text, so that
	// a flood of empty values is not free.
	nodeWeight = 8
)

var (
	errTooLarge   = fmt.Errorf("the source is larger than the limit of %d MiB; split it into several releases", maxSourceBytes>>20)
	errTooMany    = errors.New("the source has more than the limit of 50,000 objects; split it into several releases")
	errTooAliased = fmt.Errorf("the source's YAML aliases expand to more than the limit of %d MiB; use fewer aliases", maxSourceAliases>>20)

	tooDeep    = fmt.Sprintf("nested deeper than the limit of %d levels; flatten the document", maxDepth)
	tooAliased = fmt.Sprintf("the document's YAML aliases expand to more than the limit of %d MiB; use fewer aliases", maxDocumentAliases>>20)
)

// A budget counts what one source has used. It is safe for concurrent use.
type budget struct {
	bytes, objects, aliases atomic.Int64
}

// exceeded returns the limit that has been passed, if any.
func (b *budget) exceeded() error {
	switch {
	case b.bytes.Load() > maxSourceBytes:
		return errTooLarge
	case b.objects.Load() > maxObjects:
		return errTooMany
	case b.aliases.Load() > maxSourceAliases:
		return errTooAliased
	}
	return nil
}
