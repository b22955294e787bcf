package offline

import (
	"bytes"
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// ReadManifests parses objects, which may come with the faults among them. Both are located in the file of that name.
func ReadManifests(ctx context.Context, name string, data []byte) (*manifest.Rendered, error) {
	src, err := source.Read(ctx, "-", bytes.NewReader(data))
	faults, _ := errors.AsType[textfile.Faults](err)
	for i := range faults {
		faults[i].File = name
	}
	for i := 0; src != nil && i < len(src.Objects); i++ {
		src.Objects[i].File = name
	}
	return src, err
}

// WriteManifests prints objects as YAML.
func WriteManifests(objects []object.Map) ([]byte, error) {
	encoded := make([]manifest.Object, len(objects))
	for i, m := range objects {
		encoded[i].JSON = object.Encode(m)
	}
	var text bytes.Buffer
	err := manifest.WriteYAML(&text, encoded)
	return text.Bytes(), err
}
