package keyref

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/release"
)

func (r *Reader) fromFile(ctx context.Context, ref Ref) (Keys, error) {
	read, err := r.files.Do(ctx, ref.File, func() (*yaml.Result, error) {
		read, err := yaml.Reader{Disk: r.Disk}.File(ctx, ref.File, nil)
		if err != nil {
			return nil, err
		}
		read.RefuseCiphertext()
		// Its faults then quote no value.
		encrypted := read.Decrypted
		read.Decrypted = true
		_, err = read.Rendered(release.ReleaseSource{})
		read.Decrypted = encrypted
		return read, err
	})
	switch {
	case ref.Optional && errors.Is(err, fs.ErrNotExist):
		return Keys{}, nil
	case err != nil:
		return Keys{}, fmt.Errorf("cannot read %s from %q: %w", ref, ref.File, err)
	}
	found := slices.DeleteFunc(slices.Clone(read.Objects), func(o manifest.Object) bool {
		return o.APIVersion != "v1" || o.Kind != ref.Kind || o.Name != ref.Name
	})
	// A kustomization may replace a manifest's namespace, so that only tells namesakes apart.
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(o manifest.Object) bool { return o.Namespace != ref.Namespace })
	}
	switch {
	case len(found) > 0:
		return keysOf(ref, object.Decoded(found[0].JSON), read.Decrypted)
	case ref.Optional:
		return Keys{}, nil
	}
	return Keys{}, fmt.Errorf("%s has no %s; check its kind and its name", ref.File, ref)
}
