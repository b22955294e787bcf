// Package keyref reads the keys of a Secret or a ConfigMap that a stack refers to, from a manifest or from a cluster.
//
// Of Lockstep's sources it may import yaml, manifest, connect, disk and memo.
package keyref

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// The kinds of a [Ref].
const (
	Secret    = "Secret"
	ConfigMap = "ConfigMap"
)

// A Ref names a Secret or a ConfigMap.
type Ref struct {
	Kind, Namespace, Name string
	// File, if set, is a manifest that has the object. Otherwise it is in the cluster.
	File     string
	Optional bool
	// Origin is the "file:line" where it is written.
	Origin string
}

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// IsLive reports a reference whose answer depends on the [Cluster], and so must be read anew for each plan.
func (r Ref) IsLive() bool { return r.File == "" }

// A Cluster is where live references are read. Without a Config, only the objects of the Outlook are found.
type Cluster struct {
	Config  *rest.Config
	Outlook manifest.Outlook
}

// Keys are what a reference has led to.
type Keys struct {
	// Data is decoded, and is the caller's to change. It is nil if an optional object is missing.
	Data map[string]string
	// Secret is set for a Secret, and for whatever is in an encrypted file. The caller must keep such values out of all output.
	Secret bool
	// Withheld is set for an object that a confined process may not read. It may have any key.
	Withheld bool
	// Warning, if set, says that an optional object was left out only because its cluster could not be asked.
	Warning string
}

// A Reader reads each file once. Its zero value is ready, and it is safe for concurrent use.
type Reader struct {
	// NoLiveSecrets has Secrets read as if there were no cluster.
	NoLiveSecrets bool
	// Disk has the files.
	Disk *disk.Disk

	files memo.Map[string, *yaml.Result]
}

// Read follows a reference. Its errors start with the reference's origin, and hold no value.
func (r *Reader) Read(ctx context.Context, ref Ref, c Cluster) (keys Keys, err error) {
	if ref.IsLive() {
		keys, err = r.fromCluster(ctx, ref, c)
	} else {
		keys, err = r.fromFile(ctx, ref)
	}
	if err != nil {
		return Keys{}, fmt.Errorf("%s: %w", ref.Origin, err)
	}
	return keys, nil
}

// keysOf leaves out a ConfigMap's binaryData, as Flux does.
func keysOf(ref Ref, m object.Map, encrypted bool) (Keys, error) {
	keys := Keys{Data: map[string]string{}, Secret: encrypted || ref.Kind == Secret}
	for _, field := range []string{"data", "stringData"} {
		for key, value := range object.Get[object.Map](m, field) {
			text, isText := value.(string)
			if !isText && value != nil {
				return Keys{}, fmt.Errorf("the key %.253q of %s is not text; put its value in quotes", key, ref)
			}
			if ref.Kind == Secret && field == "data" && !strings.HasPrefix(text, confine.StandIn) {
				plain, err := base64.StdEncoding.DecodeString(text)
				if err != nil {
					return Keys{}, fmt.Errorf("the key %.253q of %s is not base64; encode it, or move it to stringData", key, ref)
				}
				text = string(plain)
			}
			keys.Data[key] = text
		}
	}
	return keys, nil
}
