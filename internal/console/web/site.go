// Package web is what all the console's pages share: sign-in and sessions, tenants, forms that take effect once,
// templates, and live updates. It knows no page, and of the hub only who a visitor is.
package web

import (
	"crypto/rand"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
)

// policy allows nothing inline and nothing from elsewhere, and lets only the script's own
// parser turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
	"base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types console"

// Site serves the pages and forms that are added to it.
type Site struct {
	templates *Templates
	// api is nil without a hub.
	api http.Handler
	// ticket opens a console that has no hub, once.
	ticket  atomic.Pointer[string]
	address addressKey
	// issuer is nil unless people may sign in by OIDC.
	issuer      *login.Browser
	jar         *jar
	ended       hub.EndedSessions
	draining    <-chan struct{}
	streams     chan struct{}
	submissions submissions
	// routes has all of them, and pages those that only show something.
	routes, pages *http.ServeMux
	guarded       http.Handler
}

func newSite(templates *Templates, secret string, draining <-chan struct{}) *Site {
	c := &Site{templates: templates, jar: newJar(secret), draining: draining, streams: make(chan struct{}, maxStreams),
		routes: http.NewServeMux(), pages: http.NewServeMux()}
	c.guarded = http.NewCrossOriginProtection().Handler(c.guard(c.routes))
	c.routes.Handle("GET "+link.Root, c.pages)
	c.routes.Handle("GET /{$}", http.RedirectHandler(link.Root, http.StatusFound))
	c.routes.HandleFunc("GET "+link.Root+"static/{name}", templates.serveStatic)
	c.routes.HandleFunc("GET "+link.Root+"sign-in", c.askForToken)
	c.Page("", "", "error", func(*Visit) (any, error) { return nil, Refusal(http.StatusNotFound, "There is no such page.") })
	return c
}

// HubSite admits whoever has an access token of the hub. issuer may be nil.
func HubSite(templates *Templates, b hub.Backend, issuer *login.Browser) *Site {
	c := newSite(templates, b.Secret, b.Draining)
	c.api, c.issuer, c.ended, c.submissions = b.API, issuer, b.Ended, b.Submissions
	c.routes.HandleFunc("POST "+link.Root+"sign-in", c.signInWithToken)
	c.routes.HandleFunc("POST "+link.Root+"sign-out", c.signOut)
	c.Form("tenant", c.switchTenant)
	if issuer != nil {
		c.routes.HandleFunc("GET "+link.Root+"oidc", c.leaveForIssuer)
		c.routes.HandleFunc("GET "+callbackPath, c.returnFromIssuer)
	}
	return c
}

// LocalSite admits the first browser on this machine that opens the entrance. Its streams end when done is closed.
func LocalSite(templates *Templates, done <-chan struct{}) (_ *Site, entrance string) {
	c, ticket := newSite(templates, rand.Text(), done), rand.Text()
	c.submissions = &localSubmissions{}
	c.ticket.Store(&ticket)
	c.routes.HandleFunc("GET "+link.Root+"enter", c.enter)
	return c, link.Root + "enter?token=" + ticket
}

// Page adds one below the console's root. load gathers what its template shows, and changes nothing.
func (c *Site) Page(path, section, template string, load func(*Visit) (any, error)) {
	c.pages.Handle("GET "+link.Root+path, c.show(page{section, template, load}))
}

func (c *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Another name is that of a site which has pointed its DNS here.
	if c.api == nil && !onLoopback(r.Host) {
		http.Error(w, "This console answers only at a loopback address.", http.StatusMisdirectedRequest)
		return
	}
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	c.guarded.ServeHTTP(w, r)
}

func onLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

type page struct {
	section, template string
	load              func(*Visit) (any, error)
}

// show serves a page or, to an EventSource, its changes.
func (c *Site) show(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := c.admit(w, r)
		refused, isRefusal := r.Context().Value(refusedKey{}).(refusedForm)
		switch {
		case isRefusal:
			v.Live = true
			refused.showOn(v, p, err)
		case v.Streaming():
			c.stream(v, p, err)
		case StatusOf(err) == http.StatusUnauthorized:
			c.sendToSignIn(v)
		case err != nil:
			v.fail(err)
		default:
			v.Live = true
			// What an action has left to be said is said once.
			v.Notice, _ = find[string](c.jar, r, "notice")
			c.jar.drop(w, r, "notice", 0)
			v.write(v.render(p))
		}
	}
}
