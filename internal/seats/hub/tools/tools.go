// Package tools is what a seat has beside its inbox: memory, connections, and the tools that
// read units, releases and stacks, and propose changes. It may import seat and its platform, worker,
// function, inventory, pullrequest, and the hub's api, catalog, outbound, seal, seats and units.
package tools

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
	"github.com/lockstep-fleet/lockstep/internal/units"
)

// maxResult bounds any result, as JSON.
const maxResult = 512 << 10

// Plugin implements [seats.Plugin].
type Plugin struct {
	seats   *seathub.Service
	units   *units.Service
	reports Reports
	// forges may be nil.
	forges pullrequest.Connect
}

// New gives the tools of a hub.
func New(s *seathub.Service, u *units.Service, reports Reports, forges pullrequest.Connect) *Plugin {
	return &Plugin{seats: s, units: u, reports: reports, forges: forges}
}

// Tools implements [seats.Plugin].
func (p *Plugin) Tools() []seathub.Tool {
	return slices.Concat(p.memoryTools(), p.connectionTools(), p.unitTools(), p.releaseTools(), p.stackTools(), p.pullTools())
}

type object = map[string]any

// parameter is an argument of a tool. A name that ends in ? is optional.
type parameter struct{ name, kind, description string }

func schemaOf(parameters []parameter) (schema []byte, required []string) {
	properties := object{}
	for _, p := range parameters {
		name, optional := strings.CutSuffix(p.name, "?")
		property := object{"type": p.kind, "description": p.description}
		properties[name] = property
		switch p.kind {
		case "array":
			property["items"] = object{"type": "string"}
		case editsKind:
			property["type"], property["items"] = "array", editSchema
		}
		if !optional {
			required = append(required, name)
		}
	}
	return []byte(catalog.Encode(object{"type": "object", "properties": properties, "required": required, "additionalProperties": false})),
		required
}

// tool makes one that exists for the seats with an action on anything or, given none, for all.
func tool[In any](
	name, action, description string, run func(context.Context, *seathub.Call, In) (any, error), parameters ...parameter,
) seathub.Tool {
	schema, required := schemaOf(parameters)
	return seathub.Tool{
		Tool: platform.Tool{Name: name, Description: description, InputSchema: schema},
		Granted: func(s *seats.Seat) bool {
			return action == "" || slices.ContainsFunc(s.Rights, func(r seats.Right) bool { return r.Action == action })
		},
		Run: func(ctx context.Context, c *seathub.Call) (any, error) {
			var in In
			if err := decode(c.Arguments, &in, required); err != nil {
				return nil, err
			}
			out, err := run(ctx, c, in)
			if err != nil {
				return nil, err
			}
			return encode(name, out)
		},
	}
}

// decode leaves the decoder's own words out of a refusal, since they quote values.
func decode(arguments []byte, into any, required []string) error {
	var given map[string]jsontext.Value
	err := json.Unmarshal(arguments, into, json.RejectUnknownMembers(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		return api.Errorf(http.StatusBadRequest, "argument %.40q is unknown or of the wrong type; see the tool's schema", bad.JSONPointer[1:])
	} else if err != nil || json.Unmarshal(arguments, &given) != nil {
		return api.Invalid("arguments", "must be one JSON object, with no name twice")
	}
	for _, name := range required {
		if value := given[name]; value == nil || value.Kind() == 'n' {
			return api.Invalid(name, "is required")
		}
	}
	return nil
}

// result has been encoded already.
type result []byte

func (r result) MarshalJSON() ([]byte, error) { return r, nil }

func encode(name string, out any) (any, error) {
	text, err := json.Marshal(out, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, catalog.Conflict("the result of %s has a value that JSON lacks, such as .inf; ask for another", name)
	} else if len(text) > maxResult {
		return nil, api.Errorf(http.StatusRequestEntityTooLarge, "the result of %s has %d bytes, and the limit is %d; ask for less",
			name, len(text), maxResult)
	}
	return result(text), nil
}

// require refuses a seat that has none of some actions on a team, a connection or a stack.
func require(c *seathub.Call, kind, name string, actions ...string) error {
	if slices.ContainsFunc(c.Seat.Rights, func(r seats.Right) bool { return r.Resource == name && slices.Contains(actions, r.Action) }) {
		return nil
	}
	return api.Errorf(http.StatusForbidden, "%s does not have the right %s on %s %.63q; it needs a grant in the manifest",
		c.Actor, actions[0], kind, name)
}

// cut shortens text to whole characters.
func cut(text string, limit int) (_ string, shortened bool) {
	if len(text) <= limit {
		return text, false
	}
	return strings.ToValidUTF8(text[:limit], ""), true
}

// fit returns the first items that are within a number of bytes, as JSON, and at least one.
func fit[T any](items []T, limit int) []T {
	size := 0
	for i, item := range items {
		if size += len(catalog.Encode(item)); size > limit && i > 0 {
			return items[:i]
		}
	}
	return items
}
