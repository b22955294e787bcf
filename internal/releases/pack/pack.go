// Package pack carries a release's source from a coordinator to a worker. The coordinator fetches and
// reads, and the worker decrypts and renders, so that neither needs what the other is trusted with.
//
// It may import package source and what is below it, and kube/marks for the rules.
package pack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// Source is a spec in a form that can be sent. It is small, JSON, and names blobs by their digests.
type Source struct {
	Spec  json.RawMessage `json:"spec"`
	Blobs []string        `json:"blobs"`
}

// format changes when a worker could mistake a spec or a blob. A worker also refuses a field that it does not know.
const format = 1

// A sentSpec has the source and its rules, or else the blob that has them.
type sentSpec struct {
	Format int
	Source source.Portable `json:",omitzero"`
	Rules  marks.Rules     `json:",omitempty"`
	Blob   string          `json:",omitempty"`
}

// A Packer packs the sources of one change, and what they share once. It is safe for concurrent use.
type Packer struct {
	exporter source.Exporter
	blobs    sync.Map // storedBlob, by digest
}

type storedBlob struct {
	data []byte
	size size
}

// NewPacker returns a packer that shares the loader's downloads and standard input.
func NewPacker(l *source.Loader) *Packer {
	p := new(Packer)
	p.exporter.Loader, p.exporter.Put = l, p.put
	return p
}

// Pack fetches, verifies and reads all that a spec needs, and decrypts nothing. Faults in
// the files are left for [Unpacker.Load] to find, as is a values file or a patch that cannot be read.
func (p *Packer) Pack(ctx context.Context, spec source.Spec) (Source, error) {
	what := fmt.Sprintf("source %q", yaml.Name(download.WithoutCredentials(spec.Ref.Location)))
	rules, sendable := spec.Rules.(marks.Rules)
	if spec.Rules != nil && !sendable {
		return Source{}, fmt.Errorf("%s has rules of the type %T, which cannot be sent to a worker", what, spec.Rules)
	}
	portable, digests, err := p.exporter.Export(ctx, spec)
	if err != nil {
		return Source{}, err
	}
	text, err := json.Marshal(sentSpec{Format: format, Source: portable, Rules: rules})
	if err != nil {
		return Source{}, err
	}
	// This escape is what JSON makes of a byte that it cannot hold.
	if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return Source{}, fmt.Errorf("%s has a path or a value that is not UTF-8, which a worker cannot get; put such a value in a file", what)
	}
	if len(text) > maxSpecBytes {
		digest, err := p.put("the settings of "+what, []disk.Item{{Name: "spec", Data: text}})
		if err != nil {
			return Source{}, err
		}
		text, _ = json.Marshal(sentSpec{Format: format, Blob: digest})
		digests = append(digests, digest)
		slices.Sort(digests)
	}
	if len(digests) > maxBlobs {
		return Source{}, fmt.Errorf("%s has %d values files, patches and charts, and the limit for a worker is %d; merge some",
			what, len(digests), maxBlobs)
	}
	var total size
	for _, digest := range digests {
		total = total.plus(p.stored(digest).size)
	}
	if err := total.check(what, MaxSourceBytes); err != nil {
		return Source{}, err
	}
	return Source{text, digests}, nil
}

// Blob returns nil for a digest that no source of this packer has. The result must not be changed.
func (p *Packer) Blob(digest string) []byte { return p.stored(digest).data }

func (p *Packer) stored(digest string) storedBlob {
	value, _ := p.blobs.Load(digest)
	blob, _ := value.(storedBlob)
	return blob
}

func (p *Packer) put(what string, items []disk.Item) (string, error) {
	s := sizeOf(items)
	// What is too large already is not worth compressing.
	if err := s.check(what, MaxBlobBytes); err != nil {
		return "", err
	}
	data := encode(items)
	s.sent = len(data)
	if err := s.check(what, MaxBlobBytes); err != nil {
		return "", err
	}
	digest := digestOf(data)
	p.blobs.LoadOrStore(digest, storedBlob{data, s})
	return digest, nil
}
