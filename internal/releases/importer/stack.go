package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Target says which stack file to write.
type Target struct {
	Name string
	// Dir is the folder that it is for, from which its paths start.
	Dir string
	// Contexts are those that get the platform's clusters, each as CONTEXT or CLUSTER=CONTEXT.
	Contexts []string
}

// An entry is a release in all the environments that get it.
type entry struct {
	release.OwnedBy
	from  Origin
	needs []release.OwnedBy
	// options has a set for each of in. What they share moves to common.
	in      []*environment
	options []map[string]any
	common  map[string]any
	// manifests is set if its source is local, and no chart.
	manifests bool
	line      int
}

// Stack returns the text of a stack file, which the parser has accepted. It may add to the platform's Left.
// An error that lies in the tool's files is a [textfile.Faults].
func (p *Platform) Stack(ctx context.Context, t Target) ([]byte, error) {
	if err := release.ValidateName(t.Name); err != nil {
		return nil, fmt.Errorf("the stack's name: %w", err)
	}
	environments, err := p.environments(t.Contexts)
	if err != nil {
		return nil, err
	}
	entries := p.entries(environments, speller{dir: t.Dir})
	if len(p.Refused) > 0 {
		return nil, distinct(p.Refused)
	} else if len(entries) == 0 {
		return nil, errors.New("there is no release to import; check the files that were named")
	}

	var key string
	var known variables
	if len(environments) > 1 {
		key = label(environments)
		own := &variable{name: "labels." + key, values: map[*environment]string{}}
		for _, e := range environments {
			own.values[e] = e.Labels[key]
		}
		known = variables{own}.withVars(entries)
	}
	commons := make([]map[string]any, len(entries))
	for i, e := range entries {
		e.common = share(e.options, known.generalizer(e.in))
		e.common["namespace"], commons[i] = e.Namespace, e.common
	}
	known.conform(entries)
	shared := defaults(entries)
	if namespace, ok := shareMostCommon("namespace", commons); ok {
		shared["namespace"] = namespace
	}

	var w writer
	w.entry("name:", 2, t.Name)
	p.writeClusters(&w, environments)
	if len(shared) > 0 {
		w.entry("defaults:", 2, ordered(shared, keyOrder))
	}
	w.line("releases:")
	names := map[string]int{}
	for _, e := range entries {
		names[e.Release]++
	}
	for _, e := range entries {
		e.line = w.lines + 1
		w.entry("  -", 4, e.mapping(names, environments, key))
	}
	text := []byte(w.String())
	return text, check(ctx, t.Dir, text, entries)
}

func (p *Platform) entries(environments []*environment, s speller) (entries []*entry) {
	byID, byName := map[release.OwnedBy]*entry{}, map[string]*environment{}
	for _, e := range environments {
		byName[e.Name] = e
	}
	for _, m := range p.Members {
		m.Namespace = cmp.Or(m.Namespace, "default")
		e := byID[m.OwnedBy]
		if e == nil {
			e = &entry{OwnedBy: m.OwnedBy, from: m.From, manifests: true}
			byID[m.OwnedBy], entries = e, append(entries, e)
		}
		options, err := s.options(m.Options)
		switch in := byName[m.Cluster]; {
		case err != nil:
			p.Refuse(m.From, "%v", err)
		case in == nil:
			p.Refuse(m.From, "it goes to %q, which is not among the clusters", m.Cluster)
		case slices.Contains(e.in, in):
			p.Refuse(m.From, "%s already has a release %s in the namespace %s, from %s; rename one of them",
				in.Name, m.Release, m.Namespace, textfile.Place(e.from.File, e.from.Line))
		default:
			p.notePasswords(m.From, options)
			e.in, e.options, e.needs = append(e.in, in), append(e.options, options), append(e.needs, m.Needs...)
		}
		path, local := m.Options["source"].(Path)
		e.manifests = e.manifests && local && !chart.Ref{Location: string(path)}.IsChart()
	}
	for _, e := range entries {
		seen := map[release.OwnedBy]bool{e.OwnedBy: true}
		e.needs = slices.DeleteFunc(e.needs, func(need release.OwnedBy) bool {
			repeated := seen[need]
			seen[need] = true
			if !repeated && byID[need] == nil {
				p.Leave(e.from, "it needs %s/%s, which is not in the stack", need.Namespace, need.Release)
			}
			return repeated || byID[need] == nil
		})
	}
	return entries
}

func (p *Platform) writeClusters(w *writer, environments []*environment) {
	var clusters, waves []any
	for _, e := range environments {
		for _, context := range e.contexts {
			labels := map[string]any{}
			for key, value := range e.Labels {
				labels[key] = value
			}
			c := map[string]any{"context": context}
			keep(c, "labels", labels, len(labels))
			keep(c, "vars", e.vars, len(e.vars))
			clusters = append(clusters, ordered(c, keyOrder))
		}
	}
	for _, wave := range p.Waves {
		m := map[string]any{"name": wave.Name}
		keep(m, "selector", wave.Selector, len(wave.Selector))
		keep(m, "maxParallel", wave.MaxParallel, len(wave.MaxParallel))
		if _, err := strconv.Atoi(wave.MaxParallel); err == nil {
			m["maxParallel"] = json.Number(wave.MaxParallel)
		}
		if wave.Approval {
			m["approval"] = true
		}
		waves = append(waves, ordered(m, keyOrder))
	}
	if len(clusters) > 0 {
		w.entry("clusters:", 2, clusters)
	}
	if len(waves) > 0 {
		w.entry("waves:", 2, waves)
	}
}

// mapping gives the environments that differ in the same way one override. Names counts the releases of each name.
func (e *entry) mapping(names map[string]int, all []*environment, key string) mapping {
	m := e.common
	m["name"] = e.Release
	if len(e.in) < len(all) {
		m["selector"] = selector(e.in, all, key)
	}
	var needs, overrides []any
	for _, need := range e.needs {
		if names[need.Release] > 1 {
			needs = append(needs, need.Namespace+"/"+need.Release)
		} else {
			needs = append(needs, need.Release)
		}
	}
	keep(m, "needs", needs, len(needs))
	written := make([]bool, len(e.in))
	for i, own := range e.options {
		if written[i] || len(own) == 0 {
			continue
		}
		alike := e.in[i : i+1 : i+1]
		for j := i + 1; j < len(e.in); j++ {
			if !written[j] && reflect.DeepEqual(own, e.options[j]) {
				alike, written[j] = append(alike, e.in[j]), true
			}
		}
		own["selector"] = selector(alike, all, key)
		overrides = append(overrides, ordered(own, keyOrder))
	}
	keep(m, "overrides", overrides, len(overrides))
	return ordered(m, keyOrder)
}

// check gives what the parser finds at the place that the release came from, since the stack file is not printed.
func check(ctx context.Context, dir string, text []byte, entries []*entry) error {
	options := stackfile.Options{Getenv: func(string) string { return "set" }}
	_, err := options.Parse(ctx, filepath.Join(dir, stackfile.DefaultPath), text)
	faults, ok := errors.AsType[textfile.Faults](err)
	if !ok {
		return err
	}
	for i, f := range faults {
		from := Origin{File: entries[0].from.File}
		for _, e := range entries {
			if e.line <= f.Line {
				from = e.from
			}
		}
		faults[i] = from.fault("in a stack, %s", f.Cause)
	}
	return distinct(faults)
}

// distinct drops the repeats of a fault that several clusters share.
func distinct(faults textfile.Faults) textfile.Faults {
	seen := map[textfile.Fault]bool{}
	return slices.DeleteFunc(faults, func(f textfile.Fault) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
}
