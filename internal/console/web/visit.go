package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
)

// Visit is one request. Templates use what it exports.
type Visit struct {
	// Who is nil before a sign-in, and without a hub.
	Who    *api.Identity
	Notice string
	// Tenant is the one that is shown, and Section the part of the menu that the page is in.
	Tenant, Section string
	// Live has the page follow its changes.
	Live bool
	// Load tells this load of the page from any other.
	Load string
	// Address gives the page again. It is empty for one that only explains a failure.
	Address string
	// Refusal says why a form was not taken, and Typed has its texts.
	Refusal string
	Typed   []string

	site    *Site
	w       http.ResponseWriter
	Request *http.Request
	query   url.Values
	session session
}

func (c *Site) visit(w http.ResponseWriter, r *http.Request) *Visit {
	v := &Visit{Load: rand.Text(), site: c, w: w, Request: r, query: r.URL.Query()}
	// These are no filters, and are put back in the page's address.
	v.query.Del("tenant")
	v.query.Del("key")
	return v
}

// admit returns a visit even with an error, for the page that shows it.
func (c *Site) admit(w http.ResponseWriter, r *http.Request) (*Visit, error) {
	v := c.visit(w, r)
	v.session, _ = find[session](c.jar, r, "session")
	return v, v.identify()
}

func (v *Visit) identify() (err error) {
	if err := v.checkSession(); err != nil || !v.Hub() {
		return err
	}
	if v.Who, err = Call[*api.Identity](v, http.MethodGet, "/whoami", nil); err != nil {
		return err
	}
	return v.chooseTenant()
}

// Streaming reports a request that keeps a page current.
func (v *Visit) Streaming() bool { return v.Request.Header.Get("Accept") == "text/event-stream" }

// Static marks a page that is too costly to be made again and again.
func (v *Visit) Static() error {
	v.Live = false
	if v.Streaming() {
		return Refusal(http.StatusNotAcceptable, "This page is not kept current.")
	}
	return nil
}

// Hub is false in `lockstep ui`.
func (v *Visit) Hub() bool { return v.site.api != nil }

// Form is the value that each form must send. It is empty before a sign-in.
func (v *Visit) Form() string {
	if v.session.Form == "" {
		return ""
	}
	return v.session.Form + "_" + v.Load
}

// Can and May only decide which controls are shown. It is the API that refuses.
func (v *Visit) Can(verb string, scopes ...string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return !v.Who.Can(api.Verb(verb), scope) })
}

// May is Can for any scope.
func (v *Visit) May(verb string) bool { return v.Who.CanSomewhere(api.Verb(verb)) }

// Get is a value of the address.
func (v *Visit) Get(key string) string { return strings.TrimSpace(v.query.Get(key)) }

// Field is a value of the form that was sent, or else of the address.
func (v *Visit) Field(key string) string { return strings.TrimSpace(v.Request.FormValue(key)) }

// Reopen has a form stand for the page of a section, with some of its fields as the address's values.
func (v *Visit) Reopen(section string, fields []string) {
	v.Section = section
	for _, key := range fields {
		v.query.Set(key, v.Field(key))
	}
}

// Filtered tells a list that is empty from one that nothing matches.
func (v *Visit) Filtered() bool {
	for key := range v.query {
		if v.Get(key) != "" {
			return true
		}
	}
	return false
}

// Here is the page's address, without its filters.
func (v *Visit) Here() string { return v.Request.URL.EscapedPath() }

// With is the page's address, with one value changed.
func (v *Visit) With(key string, value any) string {
	pairs := []any{key, value}
	for other := range v.query {
		if other != key {
			pairs = append(pairs, other, v.Get(other))
		}
	}
	return link.With(v.Here(), pairs...)
}

func (v *Visit) goOn(next, notice string) {
	v.site.jar.put(v.w, v.Request, "notice", notice, time.Now().Add(noticeTime))
	http.Redirect(v.w, v.Request, v.pin(next), http.StatusSeeOther)
}

// Refusal is an error that is shown with a status of its own.
func Refusal(status int, format string, args ...any) error {
	return &hubclient.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// StatusOf takes an error that is no refusal to be a cluster's.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*hubclient.Error](err); ok {
		return refused.Status
	} else if err != nil {
		return http.StatusBadGateway
	}
	return http.StatusOK
}
