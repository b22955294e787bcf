package leases

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/lease"
)

const (
	// keepAlive is also how soon a watch ends after its access token has.
	keepAlive = 5 * time.Second
	// sendTimeout ends a watch whose client has stopped reading.
	sendTimeout = 30 * time.Second
)

type listQuery struct {
	Namespace string `query:"namespace" doc:"The default is all that the caller may read."`
	Limit     int    `query:"limit" minimum:"1" maximum:"1000" default:"1000"`
	Continue  string `query:"continue" maxLength:"320" pattern:"^[-./a-z0-9]*$"`
}

type leasePage struct {
	Items    []lease.Lease `json:"items"`
	Continue string        `json:"continue,omitempty"`
}

type watchQuery struct {
	Namespace string `query:"namespace"`
	Name      string `query:"name"`
}

func get(id, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: http.MethodGet, Path: path, Summary: summary, Tags: []string{"leases"}}
}

func (s *Service) readRoutes(a *api.API) {
	api.Route(a, get("get-lease", leasePath, "Get a lease"), func(ctx context.Context, in *Named) (*api.Body[lease.Lease], error) {
		return s.show(ctx, *in, api.LeaseRead, op{verb: opLook})
	})
	api.Route(a, get("list-leases", "/v1alpha1/leases", "List leases"), s.list)
	api.Route(a, get("watch-leases", "/v1alpha1/watch/leases", "Stream leases as server-sent events: first as they are, then at each change but a renewal"), s.watch)
}

func mayRead(caller *api.Identity, view *lease.Lease) bool {
	return (caller.Admin || caller.Tenant == view.Tenant) && caller.Can(api.LeaseRead, view.Namespace)
}

// scopeOf gives the prefix of a namespace's keys.
func scopeOf(ctx context.Context, namespace string) (string, error) {
	if namespace == "" {
		return "", nil
	} else if err := checkName("namespace", namespace, maxNamespace); err != nil {
		return "", err
	}
	return namespace + "/", api.Caller(ctx).Require(api.LeaseRead, namespace)
}

func (s *Service) list(ctx context.Context, in *listQuery) (*api.Body[leasePage], error) {
	prefix, err := scopeOf(ctx, in.Namespace)
	if err != nil {
		return nil, err
	}
	page, caller := leasePage{Items: []lease.Lease{}}, api.Caller(ctx)
	err = scan(ctx, s.db.Read, prefix, in.Continue, func(key string, st *state) bool {
		if view := st.view(key); mayRead(caller, &view) {
			if page.Items = append(page.Items, view); len(page.Items) == in.Limit {
				page.Continue = key
			}
		}
		return page.Continue == ""
	})
	return &api.Body[leasePage]{Body: page}, err
}

func (s *Service) watch(ctx context.Context, in *watchQuery) (*huma.StreamResponse, error) {
	scope, err := scopeOf(ctx, in.Namespace)
	if err == nil && in.Name != "" {
		scope, err = keyOf(in.Namespace, in.Name)
	}
	if err != nil {
		return nil, err
	}
	w, remove, err := s.watchers.add(scope)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		defer remove()
		hc.SetHeader("Content-Type", "text/event-stream")
		hc.SetHeader("Cache-Control", "no-store")
		_, out := humago.Unwrap(hc)
		control := http.NewResponseController(out)
		var failed error
		send := func(format string, args ...any) bool {
			if _ = control.SetWriteDeadline(time.Now().Add(sendTimeout)); failed == nil {
				_, failed = fmt.Fprintf(out, format, args...)
			}
			return failed == nil
		}
		ticker := time.NewTicker(keepAlive)
		defer ticker.Stop()
		for s.changed(ctx, w, scope, in.Name != "", func(view lease.Lease) bool {
			data, _ := json.Marshal(view)
			return send("event: lease\ndata: %s\n\n", data)
		}) == nil && failed == nil && control.Flush() == nil {
			select {
			case <-w.woken:
			case <-ticker.C:
				if api.StillValid(ctx) != nil || !send(":\n\n") {
					return
				}
			case <-s.draining:
				return
			case <-ctx.Done():
				return
			}
		}
	}}, nil
}

// changed shows a watcher the leases that it has been woken for.
func (s *Service) changed(ctx context.Context, w *watcher, scope string, single bool, show func(lease.Lease) bool) error {
	caller := api.Caller(ctx)
	keys, everything := s.watchers.take(w)
	if everything && single {
		keys = map[string]bool{scope: true}
	} else if everything {
		return scan(ctx, s.db.Read, scope, "", func(key string, st *state) bool {
			view := st.view(key)
			return !mayRead(caller, &view) || show(view)
		})
	}
	for some := range slices.Chunk(slices.Sorted(maps.Keys(keys)), scanPage) {
		rows, err := s.table.load(ctx, some)
		if err != nil {
			return err
		}
		for _, key := range some {
			if row, found := rows[key]; found {
				if view := row.state.view(key); mayRead(caller, &view) && !show(view) {
					return nil
				}
			}
		}
	}
	return nil
}
