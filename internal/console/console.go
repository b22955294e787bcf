// Package console is the web pages of a hub, and those of `lockstep ui`. Each page reads what it needs, has
// [overview] judge it, and fills a template; [web] has the sessions, forms and rendering that all pages share.
//
// It has no rights, and stores only what came of its forms. On a hub each page is made of requests to the
// API, within the process, with the access token of whoever has signed in. Pages work
// without their script, which keeps them current, keeps what was typed, and adds keys.
package console

import (
	"embed"
	"net/http"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
)

//go:embed templates static
var files embed.FS

var templates = web.NewTemplates(files, functions)

type server struct {
	site *web.Site
	// direct is nil on a hub, and steering is nil unless fleets may be steered.
	direct   *direct
	steering *steering
}

// visit is a request, and what its page may read and steer.
type visit struct {
	*web.Visit
	*server
}

// ForHub is a hub's console. issuer may be nil.
func ForHub(b hub.Backend, issuer *login.Browser) http.Handler {
	s := &server{site: web.HubSite(templates, b, issuer)}
	s.steering = &steering{as: func(v *visit) Steerer { return onTargets(v, b.Draining) }, jobs: map[jobKey]job{}}
	s.clusterRoutes()
	s.page("units", "units", "units", unitsPage)
	s.page("units/{space}/{unit}", "units", "unit", unitPage)
	s.action("units/{space}/{unit}/{order}", orderUnit)
	s.page("edit", "units", "edit", editPage)
	s.site.Form("edit", func(v *web.Visit) error { return bulkEdit(&visit{v, s}) })
	s.page("edit/{id}", "units", "edited", editedPage)
	s.action("edit/{id}/{order}", deliverEdited)
	s.page("rollouts/{name}", "rollouts", "rollout", rolloutPage)
	s.action("rollouts/{name}/{order}", orderRollout)
	s.page("leases", "leases", "leases", leasesPage)
	s.page("leases/{namespace}/{name}", "leases", "lease", leasePage)
	s.action("leases/{namespace}/{name}/handoff", handOff)
	s.page("seats", "seats", "seats", seatsPage)
	s.page("seats/{org}/{seat}", "seats", "seat", seatPage)
	s.action("seats/{org}/{seat}/{order}", orderSeat)
	s.page("audit", "audit", "audit", auditPage)
	return s.site
}

// Local shows clusters to the first browser on this machine that opens the path it
// returns. It changes nothing if steerer is nil. Its streams end when done is closed.
func Local(readers map[string]Reader, steerer Steerer, done <-chan struct{}) (_ http.Handler, entrance string) {
	s := &server{direct: &direct{map[string]*dialled{}, make(chan struct{}, readsAtOnce)}}
	for name, reader := range readers {
		s.direct.byName[name] = &dialled{Reader: reader}
	}
	if steerer != nil {
		s.steering = &steering{as: func(*visit) Steerer { return steerer }, jobs: map[jobKey]job{}}
	}
	s.site, entrance = web.LocalSite(templates, done)
	s.clusterRoutes()
	return s.site, entrance
}

func (s *server) clusterRoutes() {
	s.page("{$}", "attention", "attention", attentionPage)
	s.page("matrix", "matrix", "matrix", matrixPage)
	s.page("release", "matrix", "release", releasePage)
	s.page("release/diff", "matrix", "diff", releaseDiffPage)
	s.page("release/rollback", "matrix", "rollback", releaseRollbackPage)
	s.action("release/{order}", orderRelease)
	s.page("rollouts", "rollouts", "rollouts", rolloutsPage)
	s.page("fleet", "rollouts", "fleet", fleetPage)
	s.page("fleet/rollback", "rollouts", "rollback", rollbackPage(findFleet))
	s.page("fleet/diff", "rollouts", "diff", diffPage(findFleet))
	s.action("fleet/{order}", ordersOf(findFleet))
	s.page("stack", "rollouts", "stack-graph", stackGraphPage)
	s.page("stack/grid", "rollouts", "stack-grid", stackGridPage)
	s.page("stack/history", "rollouts", "stack-history", stackHistoryPage)
	s.page("stack/rollback", "rollouts", "rollback", rollbackPage(findStackRollout))
	s.page("stack/diff", "rollouts", "diff", diffPage(findStackRollout))
	s.action("stack/{order}", ordersOf(findStackRollout))
	s.page("machines", "machines", "machines", machinesPage)
}

func (s *server) page(path, section, template string, load func(*visit) (any, error)) {
	s.site.Page(path, section, template, func(v *web.Visit) (any, error) {
		if !slices.Contains([]string{"", "attention", "changing", "well"}, v.Get("state")) {
			return nil, web.Refusal(http.StatusBadRequest, "The value of `state` must be attention, changing or well.")
		}
		return load(&visit{v, s})
	})
}

// action adds a form that changes something, and says where to go and what to say there.
func (s *server) action(path string, do func(*visit) (next, notice string, _ error)) {
	s.site.Form(path, func(v *web.Visit) error {
		return v.Once(func() (done web.Outcome, err error) {
			done.Next, done.Notice, err = do(&visit{v, s})
			return done, err
		})
	})
}
