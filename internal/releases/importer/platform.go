// Package importer turns what helmfile, Argo CD or Flux would deploy into a stack file.
//
// A package below it reads one tool's files into a [Platform], which says plainly what each cluster gets. This
// package finds what the clusters and the releases share, and writes that once.
//
// Of Lockstep it may import release, textfile, source and stackfile.
package importer

import (
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Platform is another tool's description of some clusters, in a stack's terms.
type Platform struct {
	// Clusters has the home first.
	Clusters []Cluster
	// Waves is empty if the tool has no order among the clusters.
	Waves []Wave
	// Members has each release once for every cluster that gets it, in the order of the tool's files.
	Members []Member
	// Refused is what changes the rendered objects and has no counterpart. Any fails the import.
	Refused textfile.Faults
	// Left is everything else that is not carried over, or that will behave otherwise.
	Left textfile.Faults
}

// A Cluster is an environment of helmfile, a destination of Argo CD, or a folder that Flux syncs.
type Cluster struct {
	// Name is the tool's own, such as "staging". Where there are several it becomes the label env.
	Name string
	// Context is set only if the tool names a kubeconfig's context.
	Context string
	// Labels are those that the waves select.
	Labels map[string]string
}

// A Wave has the keys of a stack's.
type Wave struct {
	Name, Selector string
	// MaxParallel is a number, a share such as "25%", or empty.
	MaxParallel string
	Approval    bool
}

// A Member is a release as one cluster gets it.
type Member struct {
	release.OwnedBy
	// Cluster is a Name in the platform's Clusters.
	Cluster string
	// Needs may name a release that this cluster does not get, if another does.
	Needs   []release.OwnedBy
	Options Options
	// From is what it was made of.
	From Origin
}

// An Origin is a place in a tool's files. For a live object, File names the cluster.
type Origin struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Object is "Kind name", or "release name".
	Object string `json:"object,omitempty"`
}

// Options are a release's, by their keys in a stack file. A value is a string, a bool, a number, a [Path], or
// a slice or a string-keyed map of such values, or a struct that encodes as JSON. An option that is a list is
// always given as one. Text is meant as it stands: the writer escapes what a stack would take for a variable.
type Options map[string]any

// A Path is a local file or folder, absolute or from the working folder. It is written from the stack file's folder.
type Path string

// An OptionalPath is a values file that may be missing.
type OptionalPath string

// An AssignedPath is an entry of setFile.
type AssignedPath struct {
	Key  string
	Path Path
}

// An Env is the name of an environment variable, for username and password.
type Env string

// Add appends to an option that is a list.
func (o Options) Add(key string, entries ...any) {
	if len(entries) > 0 {
		list, _ := o[key].([]any)
		o[key] = append(slices.Clip(list), entries...)
	}
}

// Refuse records what would change the rendered objects if it were dropped. Say what to do about it, and quote no value.
func (p *Platform) Refuse(at Origin, format string, args ...any) {
	p.Refused = append(p.Refused, at.fault(format, args...))
}

// Leave records something that is not carried over, and does not change the rendered objects.
func (p *Platform) Leave(at Origin, format string, args ...any) {
	p.Left = append(p.Left, at.fault(format, args...))
}

func (o Origin) fault(format string, args ...any) textfile.Fault {
	return textfile.Fault{File: o.File, Line: o.Line, Object: o.Object, Cause: fmt.Sprintf(format, args...)}
}
