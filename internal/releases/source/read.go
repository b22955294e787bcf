package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Read renders the source at location as it is: a file, a folder, a kustomization or
// "-" for standard input. A source without objects is not an error.
//
// When the source has faulty documents or objects, the error is a [textfile.Faults] that
// lists them all, and the result holds the sound objects. With any other error
// (an unreadable location, a limit passed, ctx ended) the result is nil.
func Read(ctx context.Context, location string, stdin io.Reader) (*manifest.Rendered, error) {
	return read(ctx, location, stdin, kustomize.Builder{})
}

func read(ctx context.Context, location string, stdin io.Reader, builder kustomize.Builder) (*manifest.Rendered, error) {
	kind, err := kindOf(location, builder)
	if err != nil {
		return nil, unreadable(location, err)
	}
	return readAs(ctx, kind, location, stdin, builder)
}

// kindOf is [typeOf], as the builder's edits and globs change it.
func kindOf(location string, builder kustomize.Builder) (string, error) {
	kind, err := typeOf(location)
	if kind == "folder" && builder.Edits != nil {
		kind = "kustomize"
	} else if own := yaml.KustomizationIn(location); own != "" && builder.Edits == nil &&
		slices.Contains(builder.Globs.Exclude, filepath.Base(own)) {
		kind = "folder"
	}
	return kind, err
}

func readAs(ctx context.Context, kind, location string, stdin io.Reader, builder kustomize.Builder) (_ *manifest.Rendered, err error) {
	plain := yaml.Reader{Globs: builder.Globs, Unfilled: builder.Unfilled, Disk: builder.Disk}
	var r *yaml.Result
	switch kind {
	case "folder":
		r, err = plain.Folder(ctx, location)
	case "kustomize":
		r, err = builder.Read(ctx, location)
	default:
		r, err = plain.File(ctx, location, stdin)
	}
	if err != nil {
		return nil, unreadable(location, err)
	}
	r.RefuseCiphertext()
	return r.Rendered(release.ReleaseSource{Type: kind, Location: location})
}

func unreadable(location string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read source %q: %w", yaml.Name(download.WithoutCredentials(location)), err)
}

func (p *place) sourceBuilder() kustomize.Builder {
	builder := p.builder()
	if p.tree != nil {
		builder.Within = p.tree.Dir
	}
	builder.Edits, builder.Globs = p.edits, p.globs
	return builder
}

// A reading is a source's objects, which faults may come with.
type reading struct {
	in  *manifest.Rendered
	err error
}

// read returns manifests that are the caller's to change.
func (p *place) read(ctx context.Context) (*manifest.Rendered, error) {
	location, builder := p.ref.Location, p.sourceBuilder()
	if p.sent != nil {
		in, err := readAs(ctx, p.sent.Kind, location, nil, builder)
		if in != nil {
			p.rewordAll(in)
		}
		return in, p.reword(err)
	}
	key := fmt.Sprintf("%q %q %q %t", location, p.edits, p.globs, p.unfilled)
	if kind, _ := typeOf(location); kind == "stdin" {
		return read(ctx, location, p.loader.stdin(), builder)
	} else if kind == "kustomize" || p.edits != nil {
		// What it names depends on the pins.
		key = fmt.Sprintf("%s %p", key, p.trust.Pins)
	}
	shared, err := p.loader.readings.Do(ctx, key+p.shown(location), func() (reading, error) {
		in, err := read(ctx, location, nil, builder)
		if in != nil {
			p.rewordAll(in)
		}
		return reading{in, p.reword(err)}, context.Cause(ctx)
	})
	if err != nil || shared.in == nil {
		return nil, cmp.Or(err, shared.err)
	}
	own := *shared.in
	own.Objects, own.Warnings, own.Sensitive = slices.Clone(own.Objects), slices.Clone(own.Warnings), slices.Clone(own.Sensitive)
	for i, o := range own.Objects {
		own.Objects[i].Labels, own.Objects[i].Annotations = maps.Clone(o.Labels), maps.Clone(o.Annotations)
	}
	return &own, shared.err
}

func typeOf(location string) (string, error) {
	info, err := confine.Stat(location)
	switch lower := strings.ToLower(location); {
	case location == "-":
		return "stdin", nil
	case err == nil && yaml.KustomizationIn(location) != "":
		return "kustomize", nil
	case chart.Ref{Location: location}.IsChart():
		return "", errors.New(`it is a Helm chart, not manifests; open it as a chart`)
	case strings.HasPrefix(lower, "http://"), strings.HasPrefix(lower, "https://"):
		return "", errors.New(`a URL is not a source, unless it is that of a chart's .tgz or of a Git repository; ` +
			`download it, pipe it into the source "-", or for Git start it with "git+"`)
	case err != nil:
		return "", fmt.Errorf(`%w; name a file, a folder, a kustomization, a chart or "-"`, textfile.WithoutPath(err))
	case info.IsDir():
		return "folder", nil
	case slices.Contains(yaml.KustomizationNames, filepath.Base(location)):
		return "kustomize", nil
	}
	return "file", nil
}
