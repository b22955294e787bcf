package console_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub/auth/authtest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser/browsertest"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

func TestARolloutIsWatchedApprovedAndRolledBack(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	b := r.browser(r.token("ada", "unit.*,target.use"))
	b.Sees("Nothing in sight needs you", "Live")

	// From here to the approval nothing is loaded but by a click, so the rest comes by the stream.
	r.gate.Lock()
	r.roll()
	b.Press("Rollouts")
	b.Press("second")
	b.Sees("applying", "waiting", "0 of 1 in place")
	b.Press("Roll back…")
	b.Fill("[name=reason]", "half typed")
	r.gate.Unlock()
	b.Sees("needs approval", "1 of 1 in place", "passed")
	b.Until(`document.activeElement.value === "half typed" && document.activeElement.checkVisibility()`)
	r.runs(2, 1)

	b.Press("Needs you")
	b.Sees("1 thing needs you", "waits for the approval of wave rest")
	b.Press("second")
	b.Press("Pause")
	b.Sees("is paused by ada")
	b.Lacks("Approve wave")
	b.Press("Resume")
	b.Press("Approve wave rest")
	b.Sees("You have approved", "committed")
	r.runs(2, 2)

	b.Press("Roll back…")
	b.Press("Roll back 2 units")
	b.Sees("Rolls back second", "committed")
	r.runs(1, 1)
	b.Press("second")
	b.Sees("Rolled back by undo-")
	b.Lacks("Roll back…")
	if log := r.audit(); !strings.Contains(log, "{ada rollout.approve second}") {
		t.Errorf("the audit log does not name who approved: %s", log)
	}
}

func TestARolloutUnderWayIsRolledBack(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	r.roll()
	r.await("second", rollouts.Waiting)
	b := r.browser(admin)
	b.Press("second")
	b.Press("Roll back…")
	b.Fill("[name=reason]", "errors are up\r")
	b.Sees("It was aborted by admin: errors are up", "reverted")
	r.await("second", rollouts.Aborted)
	r.runs(1, 1)
	b.Press("Needs you")
	b.Sees("Nothing needs you")
}

func TestALeaseIsHandedOver(t *testing.T) {
	r := newRig(t, nil)
	r.hold("east")
	b := r.browser(r.token("ada", "lease.read,lease.manage"))
	b.Press("Leases")
	b.Press("shop/billing")
	b.Sees("Held by east", "Nobody waits")
	r.hold("west")
	b.Press("Hand over…")
	b.Press("Hand over")
	b.Sees("Held by west", "from east to west")
	b.Until(`[...document.querySelectorAll(".timeline rect")].map(e => e.getAttribute("class") + " " + e.textContent.split(":")[0]).join() ` +
		`=== "release east, token 1,present west, token 2"`)
	if now := r.lease(); now.Holder != "west" || now.FencingToken != 2 {
		t.Errorf("the lease is %+v", now)
	}
}

func TestABulkEditCommitsOnlyWhatWasPreviewed(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	b := r.browser(admin)
	b.Press("Units")
	b.Press("Edit in bulk")
	b.Until(`document.querySelector("[name=function]").value = "set-string-path"`)
	b.Fill("[name=arguments]", "VERSION\r3")
	b.Press("Preview")
	b.Sees("2 of 2 units would change", "-VERSION=2", "+VERSION=3")

	r.ask("PATCH /spaces/prod/units/west", object{"data": "VERSION=9\n", "baseRevisionNum": 2}, nil)
	b.Press("Change 2 units")
	b.Sees("not as in your preview", "-VERSION=9")
	b.Press("Change 2 units")
	b.Sees("You have changed 2 units")

	b.Press("prod/west")
	b.Sees("From revision 1 to 4", "-VERSION=1", "+VERSION=3")
	b.Press("Revision 3")
	b.Sees("From revision 2 to 3", "+VERSION=9")
	b.Press("Plan")
	b.Sees("Apply 3 dry run", "From revision 2 to 3")
	r.runs(1, 1)
	b.Press("Apply…")
	b.Press("Apply revision 3")
	b.Sees("Revision 3 is live")
	r.runs(1, 9)
}

func TestSigningInByOIDCLeadsToTheLinkedPage(t *testing.T) {
	issuer := authtest.Start(t, httptest.NewServer)
	issuer.Confirmed.Store(true)
	r := newRig(t, &login.Browser{Issuer: issuer.URL, ClientID: authtest.Audience, Scopes: []string{"openid"}})
	r.hold("east")
	b := browsertest.New(t, r.URL)
	b.Open("/console/leases?q=billing")
	b.Press("Sign in with your identity provider")
	b.Sees("No trust rule admits")

	r.ask("POST /trusts", object{"name": "staff", "issuer": issuer.URL, "audience": authtest.Audience, "group": "sre",
		"rights": []object{{"scope": "*", "verbs": []string{"lease.read"}}}}, nil)
	b.Press("Sign in with your identity provider")
	b.Sees("staff:ada", "shop/billing")
	b.Until(`document.querySelector("[name=q]").value === "billing" && document.cookie === ""`)

	// An open page ends with the right to it.
	r.ask("DELETE /trusts/staff", nil, nil)
	b.Sees("No trust rule admits")
	b.Lacks("shop/billing")
}

func TestKeysFiltersAndThemes(t *testing.T) {
	r := newRig(t, nil)
	r.shop()
	b := r.browser(admin)
	b.Keys("gu")
	b.Sees("Edit in bulk")
	b.Keys("jjjk\r")
	b.Until(`location.pathname === "/console/units/prod/east"`)
	b.Keys("gu")
	b.Sees("Edit in bulk")
	b.Keys("/")
	b.Until(`document.activeElement.name === "q"`)
	b.Fill("[name=q]", "west\r")
	b.Until(`location.search.includes("q=west") && document.querySelectorAll("tbody tr").length === 1`)
	b.Keys("?")
	b.Sees("The next and the previous row")

	const light = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128`
	b.Until(light)
	b.Press("admin")
	b.Press("Switch light and dark")
	b.Open("/console/audit")
	b.Until("!(" + light + ")")
	b.Press("admin")
	b.Press("Sign out")
	b.Sees("Access token")
	b.Open("/console/audit")
	b.Sees("Access token")
}
