// Package api is what all of a hub's routes share: who is calling, how a refusal
// looks, and the OpenAPI document. It imports nothing else of Lockstep.
package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
)

// MaxBody is the limit of a request's body, unless its route has another.
const MaxBody = 4 << 10

// bodyTimeout is how long a client has to send a body.
const bodyTimeout = 10 * time.Second

// API is a set of routes, each of which needs an access token.
type API struct {
	huma.API
	log           *slog.Logger
	authenticator Authenticator
	done          func(operation string, status int, took time.Duration)
}

// Taker is the response writer of a caller within the process. It is offered an answer's
// body as a value, and gets JSON only if it declines.
type Taker interface{ Take(body any) bool }

// published keeps the names by which generated clients know these types.
var published = strings.NewReplacer("UnitRollout", "Rollout", "WaveSpec", "Wave", "FleetRevision", "Rollout", "WaveProgress", "Wave")

// schemaName adds the package to the names that several have.
func schemaName(t reflect.Type, hint string) string {
	name := published.Replace(huma.DefaultSchemaNamer(t, hint))
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if from := path.Base(t.PkgPath()); name == "Target" && from == "worker" || name == "Request" || name == "Status" {
		return strings.ToUpper(from[:1]) + from[1:] + name
	} else if (from == "seats" || from == "platform") && !strings.HasPrefix(name, "Seat") {
		return "Seat" + name
	} else if from == "queue" || from == "releases" && (name == "Intent" || name == "Caller") {
		return "Queue" + name
	} else if from == "inventory" || from == "releases" {
		return "Survey" + name
	}
	return name
}

// New serves the routes, and their description at /openapi.json, on mux. done is
// told of each request's outcome.
func New(
	mux *http.ServeMux, version string, authenticator Authenticator, log *slog.Logger,
	done func(operation string, status int, took time.Duration),
) *API {
	config := huma.DefaultConfig("Lockstep hub", version)
	// The page of documentation would load scripts from elsewhere.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Security = []map[string][]string{{"token": {}}}
	// A key that is unknown, repeated or in another case is refused, not passed over.
	format := huma.Format{
		Marshal: func(w io.Writer, v any) error {
			if taker, ok := w.(Taker); ok && taker.Take(v) {
				return nil
			}
			return json.MarshalWrite(w, v, lenientText)
		},
		Unmarshal: func(data []byte, v any) error { return json.Unmarshal(data, v, json.RejectUnknownMembers(true)) },
	}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	a := &API{API: humago.New(mux, config), log: log, authenticator: authenticator, done: done}
	mux.Handle("/", unrouted(mux))
	a.UseMiddleware(func(ctx huma.Context, next func(huma.Context)) {
		start := time.Now()
		c, err := authenticate(ctx.Context(), authenticator, ctx.Header("Authorization"))
		if err == nil {
			err = c.identity.confine(ctx.Operation().Tags)
		}
		r, w := humago.Unwrap(ctx)
		// Every body is JSON, whatever it is called: curl -d calls it a form.
		r.Header.Del("Content-Type")
		if limit := ctx.Operation().MaxBodyBytes; err == nil && r.ContentLength > limit {
			err = Errorf(http.StatusRequestEntityTooLarge, "the request's body has %d bytes, and the limit is %d", r.ContentLength, limit)
		}
		if err != nil {
			refusal := a.refusal(ctx.Context(), ctx.Operation().OperationID, err)
			refusal.Write(w)
			done(ctx.Operation().OperationID, refusal.status, time.Since(start))
			return
		}
		ctx = huma.WithValue(ctx, callerKey{}, c)
		next(ctx)
		done(ctx.Operation().OperationID, cmp.Or(ctx.Status(), http.StatusOK), time.Since(start))
	})
	return a
}

func authenticate(ctx context.Context, authenticator Authenticator, header string) (*caller, error) {
	scheme, token, _ := strings.Cut(header, " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, Errorf(http.StatusUnauthorized, "the request has no access token; set LOCKSTEP_TOKEN, or run `lockstep login`")
	}
	identity, err := authenticator.Authenticate(ctx, token)
	return &caller{identity, token, authenticator}, err
}

// Route adds a route. An error of its handler that is no [*Error] is logged, and
// answered with a 503 that does not repeat it.
func Route[In, Out any](a *API, op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	op.MaxBodyBytes, op.BodyReadTimeout = cmp.Or(op.MaxBodyBytes, MaxBody), cmp.Or(op.BodyReadTimeout, bodyTimeout)
	huma.Register(a.API, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, a.refusal(ctx, op.OperationID, err)
		}
		return out, nil
	})
}

func (a *API) refusal(ctx context.Context, operation string, err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	} else if ctx.Err() == nil {
		a.log.Error("a request failed", "operation", operation, "error", err)
	}
	return Errorf(http.StatusServiceUnavailable,
		"the hub could not do that, and a change may or may not have been made; its log has the cause")
}

// Body is the output of a route that answers with one JSON value.
type Body[T any] struct{ Body T }
