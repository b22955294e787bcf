package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

const queryPath = "/api/v1/query"

// Prometheus passes if every sample of an instant query is within bounds.
type Prometheus struct {
	// URL is the server's, with any path that comes before /api/v1/query.
	URL   string `json:"url"`
	Query string `json:"query"`
	// Min and Max are themselves within bounds. Nil is no bound.
	Min *float64 `json:"min,omitzero"`
	Max *float64 `json:"max,omitzero"`
	// AllowEmpty lets no data and NaN pass, as when an error ratio has no
	// requests to divide by.
	AllowEmpty bool `json:"allowEmpty,omitzero"`
	// Headers and CAFile are as for [HTTP].
	Headers map[string]string `json:"headers,omitzero"`
	CAFile  string            `json:"caFile,omitzero"`
}

// Key depends on the variables that p uses.
func (p Prometheus) Key(vars Vars) string {
	low, high := p.bounds()
	p.Min, p.Max = nil, nil // Their addresses say nothing.
	return key(p, low, high, vars.usedBy(append(slices.Collect(maps.Values(p.Headers)), p.URL, p.Query)...))
}

func (p Prometheus) bounds() (low, high float64) {
	return ptr.Deref(p.Min, math.Inf(-1)), ptr.Deref(p.Max, math.Inf(1))
}

// PromQL takes \" only between double quotes and \' only between single ones,
// but a character's code between either.
var promQLString = strings.NewReplacer(`\`, `\\`, `"`, `\x22`, `'`, `\x27`, "`", `\x60`, "\n", `\n`)

// Run sends one query, for the server's present time.
func (p Prometheus) Run(ctx context.Context, vars Vars) error {
	query, err := expand(p.Query, everyName, vars.escaped(promQLString.Replace))
	if err != nil {
		return err
	}
	r, err := newRequest(p.URL, p.Headers, p.CAFile, vars)
	if err != nil {
		return err
	}
	server := strings.TrimSuffix(strings.TrimRight(r.shown, "/"), queryPath)
	if !strings.HasSuffix(r.url.Path, queryPath) {
		r.shown = server + queryPath
		r.url.RawPath = strings.TrimRight(r.url.EscapedPath(), "/") + queryPath
		r.url.Path = strings.TrimRight(r.url.Path, "/") + queryPath
	}
	parameters := r.url.Query()
	parameters["query"] = []string{query}
	r.url.RawQuery = parameters.Encode()
	got, err := r.get(ctx, true)
	if err != nil {
		return err
	}

	var a answer
	isAnswer := json.Unmarshal(got.body, &a) == nil
	switch {
	case isAnswer && a.Status == "error":
		err = fmt.Errorf("failed: %s", r.quote(a.Error))
	case got.status/100 != 2:
		return r.wrongStatus(got, "2xx")
	case got.cut:
		err = fmt.Errorf("gave more than %d MiB; aggregate it, as with max()", maxBody>>20)
	case !isAnswer || a.Status != "success":
		err = errNotPrometheus
	default:
		err = p.judge(a, r.quote)
	}
	if err != nil {
		return fmt.Errorf("the query %s at %s %w", r.quote(query), server, err)
	}
	return nil
}
