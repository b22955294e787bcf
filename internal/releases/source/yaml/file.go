package yaml

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// ErrNoStdin refuses "-" to a caller that has no standard input.
var ErrNoStdin = errors.New("standard input is not available here; name a file instead")

// Name is what messages call a location.
func Name(location string) string {
	if location == "-" {
		return "<stdin>"
	}
	return location
}

// A Reader has the settings for reading plain manifests.
type Reader struct {
	Globs Globs
	// Unfilled says that variables will be substituted, and the objects checked again.
	Unfilled bool
	Disk     *disk.Disk
}

// ReadFile is [Reader.File] without settings.
func ReadFile(ctx context.Context, location string, stdin io.Reader) (*Result, error) {
	return Reader{}.File(ctx, location, stdin)
}

// File reads the manifests of a file or, for "-", of stdin.
func (o Reader) File(ctx context.Context, location string, stdin io.Reader) (*Result, error) {
	b := &Budget{Disk: o.Disk, unfilled: o.Unfilled}
	data, err := b.Read(ctx, location, stdin)
	if err != nil {
		return nil, err
	}
	var r Result
	return r.parse(ctx, b, appendDocuments(nil, Name(location), r.Open(ctx, Name(location), data)))
}

// parse returns the documents' objects, and all that r has.
func (r *Result) parse(ctx context.Context, b *Budget, documents []textfile.Document) (*Result, error) {
	parsed, err := parseDocuments(ctx, b, documents, func(r *Result, d textfile.Document, t *textfile.Tree) { r.addTree(b, d.File, t) })
	if err != nil {
		return nil, err
	}
	parsed.Add(r)
	return parsed, nil
}

// Read reads a file or, for "-", stdin, until ctx ends.
func (b *Budget) Read(ctx context.Context, location string, stdin io.Reader) ([]byte, error) {
	return Start(ctx, func() ([]byte, error) {
		if location != "-" {
			return b.ReadFile(location)
		}
		return b.ask("standard input", func() ([]byte, error) {
			if stdin == nil {
				return nil, ErrNoStdin
			}
			return b.readChunks(stdin, 64<<10)
		})
	})()
}

// ReadFile reads a file or a pipe, and refuses an oversized file unread.
func (b *Budget) ReadFile(path string) ([]byte, error) {
	return b.ask("file "+path, func() ([]byte, error) { return b.readFile(path) })
}

// ask counts what is replayed, as read does for itself.
func (b *Budget) ask(question string, read func() ([]byte, error)) ([]byte, error) {
	data, err := b.Disk.Ask(question, read)
	if b.Disk.Replays() && b.Bytes.Add(int64(len(data))) > maxSourceBytes {
		return nil, errTooLarge
	}
	return data, err
}

func (b *Budget) readFile(path string) ([]byte, error) {
	if err := confine.File(path); err != nil {
		return nil, textfile.WithoutPath(err)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, textfile.WithoutPath(err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, textfile.WithoutPath(err)
	}
	if b.Bytes.Load()+info.Size() > maxSourceBytes {
		b.Bytes.Add(info.Size())
		return nil, errTooLarge
	}
	return b.readChunks(f, int(info.Size())+1)
}

// readChunks joins its chunks only at the end, so that refusing an endless
// stream takes no more memory than the limit.
func (b *Budget) readChunks(r io.Reader, size int) ([]byte, error) {
	var chunks [][]byte
	chunk := make([]byte, 0, size)
	for {
		n, err := r.Read(chunk[len(chunk):cap(chunk)])
		chunk = chunk[:len(chunk)+n]
		switch {
		case b.Bytes.Add(int64(n)) > maxSourceBytes:
			return nil, errTooLarge
		case err == io.EOF && chunks == nil:
			return chunk, nil
		case err == io.EOF:
			return bytes.Join(append(chunks, chunk), nil), nil
		case err != nil:
			return nil, textfile.WithoutPath(err)
		case len(chunk) == cap(chunk):
			chunks, chunk = append(chunks, chunk), make([]byte, 0, 1<<20)
		}
	}
}

// Start runs work in the background, and returns a function that waits for its
// result or for the end of ctx. It is for what cannot be interrupted: a read from
// a silent pipe, and most calls of Helm and Kustomize. The work itself runs on to its end.
func Start[T any](ctx context.Context, work func() (T, error)) (wait func() (T, error)) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = work()
	}()
	return func() (T, error) {
		select {
		case <-done:
			return value, err
		case <-ctx.Done():
			var none T
			return none, context.Cause(ctx)
		}
	}
}

// noContent matches white space, document markers, nulls, and empty strings, lists and maps.
var noContent = regexp.MustCompile(`^([\s\pZ\[\]{},~]|---|\.\.\.|null|Null|NULL|""|'')*$`)

// IsEmpty reports a file without content, as a command that failed or found nothing
// leaves it. One that has a comment is empty on purpose.
func IsEmpty(data []byte) bool {
	const shortEnough = 4 << 10
	if len(data) > shortEnough || bytes.ContainsRune(data, '#') {
		return false
	}
	for document := range bytes.SplitSeq(textfile.Clean(data), []byte("\n---")) {
		if !noContent.Match(document) && !isEmptyList(document) {
			return false
		}
	}
	return true
}

// isEmptyList reports what "kubectl get -o yaml" prints when it fails.
func isEmptyList(document []byte) bool {
	if !bytes.Contains(document, []byte("List")) {
		return false
	}
	for _, t := range new(Budget).Trees(context.Background(), "", document) {
		v := &t.Root
		return strings.HasSuffix(v.Str("kind"), "List") && v.Str("metadata", "name") == "" && len(v.Get("items").Items) == 0
	}
	return false
}
