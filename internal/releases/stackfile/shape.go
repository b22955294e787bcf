package stackfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// A shape is a kind of mapping, with the keys that it may have.
type shape struct {
	name string
	keys []string
}

var (
	fileShape = shape{"a fleet or stack file", []string{"home", "requires", "clusters", "waves", "name", "namespace", "vars", "defaults",
		"releases", "atomic", "tolerate", "historyMax", "after", "$schema"}}
	clusterShape = shape{"a cluster", []string{"context", "target", "pattern", "clusterAPI", "targets", "labels", "vars", "values", "source"}}
	waveShape    = shape{"a wave", []string{"name", "selector", "soak", "maxParallel", "lag", "approval", "preventSelfApproval",
		"window", "checks"}}
	windowShape     = shape{"a window", []string{"days", "from", "to", "zone"}}
	checkShape      = shape{"a check", []string{"name", "interval", "timeout", "failureLimit", "command", "http", "prometheus", "cel"}}
	httpShape       = shape{"an http check", []string{"url", "status", "contains", "headers", "caFile"}}
	prometheusShape = shape{"a prometheus check", []string{"url", "query", "min", "max", "allowEmpty", "headers", "caFile"}}
	celShape        = shape{"a cel check", []string{"apiVersion", "kind", "namespace", "name", "selector", "expression"}}

	clusterAPIShape = shape{"clusterAPI", []string{"context", "namespace", "selector"}}
	defaultsShape   = shape{"defaults", withOptions("namespace")}
	releaseShape    = shape{"a release", withOptions("name", "namespace", "needs", "selector", "overrides", "disown")}
	overrideShape   = shape{"an override", withOptions("selector")}
	afterShape      = shape{"after", []string{"stack", "held", "context", "target"}}
	verifyShape     = shape{"verify", []string{"cosignKey", "keyring"}}

	namespaceMetadataShape = shape{"namespaceMetadata", []string{"labels", "annotations"}}
)

// anchorPrefix starts the keys at the top that only hold anchors.
const anchorPrefix = "x-"

// A field is a value, with what messages call it. Node is nil if it is absent,
// and is never an alias.
type field struct {
	name string
	*yaml.Node
}

func (f field) given() bool { return f.Node != nil }

// A mapping is a node that has been checked against a shape.
type mapping struct {
	*yaml.Node
	shape  shape
	values map[string]*yaml.Node
	// misspelt has the keys that an unknown one resembles. That they are
	// missing is not a second fault.
	misspelt []string
}

func (m mapping) get(key string) field { return field{key, m.values[key]} }

func (r *reader) require(m mapping, key string) field {
	if m.values[key] == nil && !slices.Contains(m.misspelt, key) {
		r.refuse(m.Node, "%s needs the key %q; add it", m.shape.name, key)
	}
	return m.get(key)
}

func (r *reader) mapping(f field, s shape) (_ mapping, ok bool) {
	if !r.is(f, yaml.MappingNode, "a mapping, with keys such as "+s.keys[0]) {
		return mapping{}, false
	}
	m := mapping{Node: f.Node, shape: s, values: map[string]*yaml.Node{}}
	for at, value := range textfile.Members(f.Node) {
		switch key := at.Value; {
		case slices.Contains(s.keys, key):
			m.values[key] = value
		case (s.name == fileShape.name || s.name == wavesFileShape.name) && strings.HasPrefix(key, anchorPrefix):
		case isNull(value) && f.Style&yaml.FlowStyle != 0:
			r.refuse(at, `unknown %s in %s; put a space after each colon, and quotes around a value with a comma`, keyName(key), s.name)
		default:
			if meant := nearest(key, s.keys); meant != "" {
				m.misspelt = append(m.misspelt, meant)
			}
			r.refuse(at, "unknown %s in %s; %s", keyName(key), s.name, r.suggest(key, s.keys, "its keys are "+strings.Join(s.keys, ", ")))
		}
	}
	return m, true
}

// keyName is for use after an adjective.
func keyName(key string) string { return strings.TrimPrefix(textfile.KeyName(key), "a ") }
