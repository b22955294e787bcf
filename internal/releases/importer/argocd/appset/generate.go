package appset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"
)

type generator struct {
	Selector selector           `json:"selector"`
	List     *listGenerator     `json:"list"`
	Clusters *clustersGenerator `json:"clusters"`
	Git      *gitGenerator      `json:"git"`
	Matrix   *matrixGenerator   `json:"matrix"`
	Merge    *mergeGenerator    `json:"merge"`
}

// generate returns a generator's sets of parameters, and its own template.
func (e expansion) generate(raw map[string]any) (sets []params, template map[string]any, err error) {
	for _, kind := range []string{"scmProvider", "pullRequest", "clusterDecisionResource", "plugin"} {
		if raw[kind] != nil {
			return nil, nil, fmt.Errorf("only Argo CD can ask a %s generator; import from the live cluster, or skip this ApplicationSet", kind)
		}
	}
	var g generator
	text, _ := json.Marshal(raw) // It came from JSON.
	unknown, err := strictjson.UnmarshalStrict(text, &g, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, nil, err
	} else if len(unknown) > 0 {
		return nil, nil, fmt.Errorf("%w; correct or remove it", unknown[0])
	}
	kinds := 0
	for key, body := range raw {
		if key != "selector" && body != nil {
			kinds++
			template, _ = body.(map[string]any)["template"].(map[string]any)
		}
	}
	switch {
	case kinds != 1:
		err = errors.New("it must have one of list, clusters, git, matrix and merge")
	case g.List != nil:
		sets, err = e.list(g.List)
	case g.Clusters != nil:
		sets, err = e.clusters(g.Clusters)
	case g.Git != nil:
		sets, err = e.git(g.Git)
	case g.Matrix != nil:
		sets, err = e.matrix(g.Matrix)
	default:
		sets, err = e.merge(g.Merge)
	}
	if !g.Selector.isEmpty() {
		sets = slices.DeleteFunc(sets, func(p params) bool { return !g.Selector.matches(flatten(p)) })
	}
	return sets, template, err
}

type listGenerator struct {
	Elements     []json.RawMessage `json:"elements"`
	ElementsYaml string            `json:"elementsYaml"`
	Template     any               `json:"template"`
}

func (e expansion) list(g *listGenerator) (sets []params, _ error) {
	for i, text := range g.Elements {
		var element params
		if json.Unmarshal(text, &element) != nil {
			return nil, fmt.Errorf("element %d is not a mapping; correct it", i+1)
		}
		if !e.isGo() {
			if values, nested := element["values"].(params); nested {
				delete(element, "values")
				for key, value := range values {
					element["values."+key] = value
				}
			}
			for _, key := range slices.Sorted(maps.Keys(element)) {
				if _, isText := element[key].(string); !isText {
					return nil, fmt.Errorf("in element %d, %.80q is not a string; put it in quotes, or set goTemplate", i+1, key)
				}
			}
		}
		sets = append(sets, element)
	}
	more, err := fromYAML[[]params](g.ElementsYaml)
	if err != nil {
		return nil, errors.New("elementsYaml is not a list of mappings; correct it")
	}
	return append(sets, more...), nil
}

type clustersGenerator struct {
	Selector selector          `json:"selector"`
	Values   map[string]string `json:"values"`
	FlatList bool              `json:"flatList"`
	Template any               `json:"template"`
}

func (e expansion) clusters(g *clustersGenerator) (sets []params, _ error) {
	known, err := e.Clusters(!g.Selector.isEmpty())
	if err != nil {
		return nil, err
	}
	if g.Selector.isEmpty() && !slices.ContainsFunc(known, func(c Cluster) bool { return c.Server == LocalServer }) {
		known = append(slices.Clip(known), Cluster{Name: LocalName, Server: LocalServer})
	}
	for _, c := range known {
		if !g.Selector.matches(c.Labels) {
			continue
		}
		p, metadata := params{"name": c.Name, "nameNormalized": Normalize(c.Name), "server": c.Server, "project": c.Project}, params{}
		for key, pairs := range map[string]map[string]string{"labels": c.Labels, "annotations": c.Annotations} {
			if len(pairs) > 0 {
				metadata[key] = pairs
			}
		}
		if len(metadata) > 0 {
			e.set(p, params{"metadata": metadata})
		}
		if err := e.addValues(p, g.Values); err != nil {
			return nil, err
		}
		sets = append(sets, p)
	}
	if g.FlatList {
		return []params{{"clusters": sets}}, nil
	}
	return sets, nil
}

// set adds parameters, which only Go's templates take with their structure.
func (e expansion) set(p, more params) {
	if e.isGo() {
		maps.Copy(p, more)
		return
	}
	for key, value := range flatten(more) {
		p[key] = value
	}
}

func (e expansion) addValues(p params, values map[string]string) (err error) {
	rendered := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if rendered[key], err = e.text(values[key], p); err != nil {
			return fmt.Errorf("values: %w", err)
		}
	}
	if len(rendered) > 0 {
		e.set(p, params{"values": rendered})
	}
	return nil
}

type matrixGenerator struct {
	Generators []map[string]any `json:"generators"`
	Template   any              `json:"template"`
}

func (e expansion) matrix(g *matrixGenerator) (sets []params, _ error) {
	if len(g.Generators) != 2 {
		return nil, errors.New("a matrix must have two generators; nest another matrix for more")
	}
	firsts, _, err := e.generate(g.Generators[0])
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		second := g.Generators[1]
		if len(first) > 0 {
			if second, err = e.generator(second, first); err != nil {
				return nil, err
			}
		}
		others, _, err := e.generate(second)
		if err != nil {
			return nil, err
		} else if len(sets)+len(others) > MaxApplications {
			return nil, errTooMany
		}
		for _, other := range others {
			both, err := e.combine(first, other)
			if err != nil {
				return nil, err
			}
			sets = append(sets, both)
		}
	}
	return sets, nil
}

func (e expansion) combine(first, second params) (params, error) {
	if e.isGo() {
		return merge(second, first), nil
	}
	both := params{}
	for _, p := range []params{first, second} {
		for key, value := range p {
			if earlier, has := both[key]; has && earlier != fmt.Sprint(value) {
				return nil, fmt.Errorf("the generators of a matrix give %.80q different values; rename one, or set pathParamPrefix", key)
			}
			both[key] = fmt.Sprint(value)
		}
	}
	return both, nil
}

type mergeGenerator struct {
	Generators []map[string]any `json:"generators"`
	MergeKeys  []string         `json:"mergeKeys"`
	Template   any              `json:"template"`
}

func (e expansion) merge(g *mergeGenerator) (base []params, _ error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("a merge must have mergeKeys, and two generators or more")
	}
	var inBase map[string]int
	for i, raw := range g.Generators {
		sets, _, err := e.generate(raw)
		if err != nil {
			return nil, err
		}
		index := map[string]int{}
		for n, p := range sets {
			var values []any
			for _, key := range g.MergeKeys {
				values = append(values, p[key])
			}
			key, err := json.Marshal(values)
			if _, repeated := index[string(key)]; err != nil || repeated {
				return nil, cmp.Or(err, fmt.Errorf("generator %d of a merge gives two results with the same %.200s; add to mergeKeys",
					i+1, strings.Join(g.MergeKeys, " and ")))
			}
			index[string(key)] = n
			if at, matches := inBase[string(key)]; matches {
				base[at] = merge(base[at], p)
			}
		}
		if i == 0 {
			base, inBase = sets, index
		}
	}
	return base, nil
}
