// Package chart finds Helm charts and renders them with Helm's own library, to
// the objects that Helm would install.
//
// It may import Helm's packages except pkg/action and pkg/cmd, Kubernetes
// clients for capabilities and lookup, and of Lockstep's sources only those below it:
// yaml, sops, oci, cache, pin, memo, download, connect, subchart, chartfiles, schema, disk and manifest.
package chart

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chartfiles"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
)

// A Chart is a chart in memory, with all that has been rendered from it. It is
// safe for concurrent use.
type Chart struct {
	Name, Version string
	// Location is where the chart came from, without credentials.
	Location string
	// Digest covers the names and content of all files, subcharts included.
	Digest string
	// Folder is empty for a chart that is packed.
	Folder string

	loaded   *helm.Chart // never changed; Render works on a copy
	warnings []string
	// emptyFiles are the templates of a chart's folder that have no text.
	emptyFiles []string
	// parts are what it was assembled from, if dependencies were fetched.
	parts []*helm.Chart

	// These are set for a chart that another machine has sent.
	schemas schema.Others
	kept    *chartfiles.Choice

	definitions sync.Map // by the list of their files
	recipes     sync.Map // by the key of their inputs
	generated   sync.Map // by call; see sharedKind
}

// DefaultValues returns the chart's own values.yaml.
func (c *Chart) DefaultValues() ([]Layer, error) {
	if len(c.loaded.Values) == 0 {
		return nil, nil
	}
	document, err := json.Marshal(c.loaded.Values)
	return LayersOf(c.Name+"/values.yaml", [][]byte{document}), err
}

// File returns nil if the chart has no such file.
func (c *Chart) File(name string) []byte {
	if i := slices.IndexFunc(c.loaded.Raw, func(f *common.File) bool { return f.Name == name }); i >= 0 {
		return append([]byte{}, c.loaded.Raw[i].Data...)
	}
	return nil
}

// LayersOf takes the JSON of each document of a values file.
func LayersOf(origin string, documents [][]byte) (layers []Layer) {
	for _, document := range documents {
		layers = append(layers, Layer{JSON: string(document), Origin: origin})
	}
	return layers
}

// info is what a Helm release record needs of a chart, without templates.
type info struct {
	Metadata *helm.Metadata `json:"metadata"`
	Values   map[string]any `json:"values"`
	// Integers are those among the user's values. Helm ignores them.
	Integers map[string]int64 `json:"integers"`
}

func digest(c *helm.Chart) string {
	sum := sha256.New()
	for _, f := range slices.SortedFunc(slices.Values(c.Raw), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }) {
		sum.Write(fmt.Appendf(nil, "%q %d\n", f.Name, len(f.Data)))
		sum.Write(f.Data)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// clone copies the parts of a chart that Helm changes as it enables subcharts.
// It also sorts the subcharts, which Helm loads in a random order.
func clone(c *helm.Chart) *helm.Chart {
	copied, metadata := *c, *c.Metadata
	copied.Metadata, metadata.Dependencies = &metadata, slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*d)
	}
	var subcharts []*helm.Chart
	for _, sub := range c.Dependencies() {
		subcharts = append(subcharts, clone(sub))
	}
	slices.SortFunc(subcharts, func(a, b *helm.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	copied.SetDependencies(subcharts...)
	return &copied
}
