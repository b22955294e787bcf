package appset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	manifests "github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

const maxTextBytes = 4 << 20

// A renderer fills in each string by itself, so a parameter cannot add structure.
type renderer struct {
	ctx context.Context
	// base is nil without goTemplate.
	base   *template.Template
	parsed map[string]*template.Template
}

func newRenderer(ctx context.Context, goTemplate bool, options []string) (*renderer, error) {
	r := &renderer{ctx: ctx, parsed: map[string]*template.Template{}}
	if !goTemplate {
		return r, nil
	}
	for _, option := range options {
		if !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option) {
			return nil, fmt.Errorf("goTemplateOptions has %.40q, which Go does not know; write missingkey=error, or remove it", option)
		}
	}
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	maps.Copy(functions, template.FuncMap{"normalize": Normalize, "slugify": slugify, "toYaml": toYAML,
		"fromYaml": fromYAML[map[string]any], "fromYamlArray": fromYAML[[]any]})
	r.base = template.New("").Funcs(functions).Option(options...)
	return r, nil
}

func (r *renderer) isGo() bool { return r.base != nil }

var placeholder = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

func (r *renderer) text(text string, p params, options ...string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !r.isGo() {
		// One that names no parameter stays, and may be meant for a chart.
		return placeholder.ReplaceAllStringFunc(text, func(tag string) string {
			if value, known := p[strings.TrimSpace(tag[2:len(tag)-2])].(string); known {
				return value
			}
			return tag
		}), nil
	}
	key := fmt.Sprint(options, text)
	if r.parsed[key] == nil {
		t, err := template.Must(r.base.Clone()).Option(options...).Parse(text)
		if err != nil {
			return "", err
		}
		r.parsed[key] = t
	}
	// Nothing can stop a template's loop, so an interrupt leaves it behind.
	var out boundedText
	t, done := r.parsed[key], make(chan error, 1)
	go func() { done <- t.Execute(&out, p) }()
	select {
	case err := <-done:
		return out.text.String(), err
	case <-r.ctx.Done():
		return "", context.Cause(r.ctx)
	}
}

type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxTextBytes {
		return 0, fmt.Errorf("a template gives more than the limit of %d MiB; check its loops", maxTextBytes>>20)
	}
	return b.text.Write(data)
}

// mapping renders keys too, and drops the nulls, as Argo CD does.
func (r *renderer) mapping(m map[string]any, p params) (map[string]any, error) {
	out := make(map[string]any, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if m[key] == nil {
			continue
		}
		name, err := r.text(key, p)
		if err != nil {
			return nil, err
		}
		if out[name], err = r.value(m[key], p); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (r *renderer) value(v any, p params) (_ any, err error) {
	switch v := v.(type) {
	case string:
		return r.text(v, p)
	case map[string]any:
		return r.mapping(v, p)
	case []any:
		out := make([]any, len(v))
		for i := range v {
			if out[i], err = r.value(v[i], p); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return v, nil
}

// generator renders the second generator of a matrix with a result of the first.
func (r *renderer) generator(raw map[string]any, p params) (map[string]any, error) {
	later := map[string]any{}
	for _, kind := range []string{"clusters", "git"} {
		body, _ := raw[kind].(map[string]any)
		values, _ := body["values"].(map[string]any)
		if len(values) == 0 {
			continue
		}
		raw, values = Patch(raw, params{kind: params{"values": nil}}), maps.Clone(values)
		for key, value := range values {
			// One that fails needs the generator's own parameters, and is rendered again with those.
			text, isText := value.(string)
			if text, err := r.text(text, p, "missingkey=error"); isText && err == nil {
				values[key] = text
			}
		}
		later[kind] = params{"values": values}
	}
	rendered, err := r.mapping(raw, p)
	return merge(rendered, later), err
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9.-]`)
	breaks    = regexp.MustCompile(`[.-]+`)
)

// Normalize makes a DNS name of any text.
func Normalize(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

// slugify takes a name, after an optional length and whether to cut between words.
func slugify(args ...any) (string, error) {
	name, limit, betweenWords := "", 50, true
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			name = arg
		case int:
			limit = arg
		case bool:
			betweenWords = arg
		default:
			return "", errors.New("it takes a length, true or false, and a name")
		}
	}
	slug := breaks.ReplaceAllString(Normalize(name), "-")
	if limit <= 0 || len(slug) <= limit {
		return slug, nil
	}
	if i := strings.LastIndex(slug[:limit+1], "-"); betweenWords && i > 0 {
		limit = i
	}
	return slug[:limit], nil
}

func toYAML(v any) (string, error) {
	text, err := yaml.Marshal(v)
	return strings.TrimSuffix(string(text), "\n"), err
}

// fromYAML quotes nothing of the text, which may be a secret.
func fromYAML[T any](text string) (value T, _ error) {
	if manifests.CheckLimits("", []byte(text)) != nil || yaml.Unmarshal([]byte(text), &value) != nil {
		return value, errors.New("it is not YAML of the right shape")
	}
	return value, nil
}
