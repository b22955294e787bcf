package stackfile

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/probe"
)

var wavesFileShape = shape{"a file of waves", []string{"waves", "atomic", "tolerate", "$schema"}}

// ParseWaves reads a file that says only how a change is rolled out, to the clusters that have these labels. With sparse, a
// wave may have none. Workers run its checks. It reads no file and no environment variable, so the text may be anyone's.
func ParseWaves(path string, raw []byte, labels map[string]map[string]string, sparse bool) (*File, error) {
	r := newReader(path, Options{})
	r.forWorkers, r.sparse = true, sparse
	var members []member
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		members = append(members, member{Cluster: Cluster{Context: name, Labels: labels[name]}})
	}
	return r.parse(raw, func(root *yaml.Node) *File {
		m, ok := r.mapping(field{"the file", root}, wavesFileShape)
		if !ok || !r.require(m, "waves").given() {
			return nil
		}
		file := &File{Stack: &Stack{Tolerate: uint(r.integer(m.get("tolerate"), 0, maxClusters)),
			Hold: m.get("atomic").given() && !r.boolean(m.get("atomic"))}}
		file.Waves, file.WaveOf, file.Checks = r.waves(m.get("waves"), members)
		return file
	})
}

// ForWorker is the check as a hub stores it.
func (c Check) ForWorker() probe.WaveCheck {
	return probe.WaveCheck{Name: c.Name, IntervalMillis: max(c.Interval.Milliseconds(), 1), TimeoutMillis: max(c.Timeout.Milliseconds(), 1),
		FailureLimit: c.FailureLimit, CEL: (*probe.CEL)(c.CEL)}.With(c.Probe)
}
