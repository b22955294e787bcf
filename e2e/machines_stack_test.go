//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

// waitForStack has a release in each cluster, and rollouts that soak until they are stopped.
func waitForStack(east, west machineRig, admin hubUser) {
	t, dir := east.t, east.t.TempDir()
	machines := append(east.hosts("home"), west.hosts("away")...)
	defer west.remove(&v1alpha1.Machine{ObjectMeta: named("away")}, &corev1.Node{ObjectMeta: named("away")})
	run := func(line string) *process {
		return newHubUser(t, "KUBECONFIG="+east.kubeconfig, "LOCKSTEP_ACTOR=ada").run(strings.Fields(strings.ReplaceAll(line, "DIR", dir))...)
	}
	apply := func(stack, home, inEast, inWest, waves string) *process {
		east.write(filepath.Join(dir, "a/objects.yaml"), versioned(stack+"-a", inEast))
		east.write(filepath.Join(dir, "b/objects.yaml"), versioned(stack+"-b", inWest))
		east.write(filepath.Join(dir, stack), fmt.Sprintf(`name: %s
namespace: default
home: %s
defaults: {namespace: default}
clusters: [{context: east, labels: {at: east}}, {context: west, labels: {at: west}}]
waves: [%s]
releases: [{name: %[1]s-a, source: ./a, selector: at=east}, {name: %[1]s-b, source: ./b, selector: at=west}]
`, stack, home, waves))
		return run("apply --park --stack DIR/" + stack)
	}
	const (
		plain     = "{name: one, selector: at=east}, {name: two, selector: at=west}"
		eastSoaks = "{name: one, selector: at=east, soak: 1h}, {name: two, selector: at=west}"
		westSoaks = "{name: one, selector: at=east}, {name: two, selector: at=west, soak: 1h}"
		waiting   = "the rollout of stack default/platform is in progress, by ada"
	)
	solo := &v1alpha1.BerthLease{}
	leaseShows := func(state, waits string) {
		t.Helper()
		west.until("the lease to be "+state+" with "+waits, func() bool {
			west.must(west.api.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "solo"}, solo))
			found := meta.FindStatusCondition(solo.Status.Conditions, "HandoffWaits")
			return solo.Status.LeaseState == state && (found == nil && waits == "" || found != nil && found.Message == waits)
		})
	}
	west.apply(ours("BerthLease", "solo, namespace: default",
		"leaseName: solo, holderIdentity: west, ttlSeconds: 60, heartbeatIntervalSeconds: 1, semantics: at-most-once"))
	apply("platform", "east", "1", "1", plain).exits(0)
	leaseShows("held", "")

	// Only the west changes. The east is quiet, but has the ledger.
	rollout := apply("platform", "east", "1", "2", westSoaks)
	rollout.await("oak")
	first, second := east.detach("reboot home"), west.detach("reboot away")
	admin.run("lease", "handoff", "solo", "-n", "default", "--to", "north", "--force", "--timeout=0").exits(0)
	east.awaitOperation(first, `"Pending"`, waiting)
	west.awaitOperation(second, `"Pending"`, waiting)
	leaseShows("held", "the handoff to north waits: "+waiting)
	east.rebooted(machines, 0)

	// One that is parked holds nothing up.
	run("pause --stack DIR/platform").exits(0)
	rollout.exits(0)
	east.awaitOperation(first, `"Complete"`)
	west.awaitOperation(second, `"Complete"`)
	leaseShows("waiting", "")
	run("abort --stack DIR/platform").exits(0)

	// The west's wave is still to come, until the process dies.
	rollout = apply("platform", "east", "3", "3", eastSoaks)
	rollout.await("oak")
	second = west.detach("reboot away")
	west.awaitOperation(second, `"Pending"`, waiting)
	kill(rollout)
	for _, rig := range []machineRig{east, west} {
		expireLocks(kubetest.New(t, rig.config, "default"))
	}
	west.awaitOperation(second, `"Complete"`)

	// A cluster that is quiet, and not the home, has no part in a rollout.
	apply("other", "west", "1", "1", plain).exits(0)
	rollout = apply("other", "west", "1", "2", westSoaks)
	rollout.await("oak")
	east.machine("reboot home").exits(0)
	run("abort --stack DIR/other").exits(0)
	_ = rollout.Wait()
	east.rebooted(machines, 2)
}
