//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/hosts"
)

func TestMachines_InTwoClusters(t *testing.T) {
	t.Parallel()
	box, url := newSandbox(t, "east", "west"), hubtest.Start(t, hub.Config{}).URL
	admin := newHubUser(t, "LOCKSTEP_HUB="+url, "LOCKSTEP_TOKEN="+hubtest.AdminToken)
	token := regexp.MustCompile(`lst_\S+`).
		FindString(admin.run("token", "create", "operators", "--allow", "lease.*@*", "--allow", "budget.hold@site").exits(0))
	east, west := machineRigIn(t, box, "east", "LOCKSTEP_HUB="+url, "LOCKSTEP_TOKEN="+token), machineRigIn(t, box, "west", "LOCKSTEP_HUB="+url,
		"LOCKSTEP_TOKEN="+token)

	east.subtest("a budget spans them", func(east machineRig) {
		west := machineRig{east.t, west.rigCluster}
		all := slices.Concat(east.hosts("a", "b"), west.hosts("a", "b"))
		for _, rig := range []machineRig{east, west} {
			rig.apply(ours("MachineBudget", "all", "maxUnavailable: 2, hubBudget: site"))
		}
		holders := func() string { return admin.run("budget", "list").exits(0) }
		all[0].HangAtNextReboot()
		first := east.detach("reboot a")
		east.awaitOperation(first, "HubBudgetUnknown", "lockstep budget set")
		admin.run("budget", "set", "site", "--max-unavailable", "1").exits(0)
		east.until("the host to go down", func() bool { return strings.Contains(east.machine("list").exits(0), "NotReady") })

		second, third := west.detach("reboot --all"), east.detach("reboot b")
		west.awaitOperation(second, `{"phase":"Pending"`, "the hub's budget site has no permit left (now: east/a)")
		east.awaitOperation(third, "HubBudget")
		// The permit outlasts its operator, and a person who takes it away from a machine that is down.
		east.machine("pause " + third).exits(0)
		west.machine("pause " + second).exits(0)
		west.awaitOperation(second, `"Paused"`)
		kill(east.operator)
		admin.run("budget", "release", "site", "east/a").exits(0)
		east.startOperator(nil).await("The operator is ready")
		east.until("the permit to be back", func() bool { return strings.Contains(holders(), "east/a") })
		east.detach("resume " + third)
		west.detach("resume " + second)
		west.awaitOperation(second, "(now: east/a)")
		east.rebooted(all, 0)

		all[0].SetPower(true)
		west.awaitOperation(second, "2 of 2 complete")
		east.awaitOperation(third, `"Complete"`)
		east.rebooted(all, 1)
		east.atRest()
		west.atRest()
		if held := holders(); strings.Contains(held, "st/") {
			east.t.Errorf("permits are still held:\n%s", held)
		}
	})

	east.subtest("a stack's rollout", func(east machineRig) { waitForStack(east, machineRig{east.t, west.rigCluster}, admin) })

	east.subtest("a lease is handed off before its holder is drained", func(east machineRig) {
		west := machineRig{east.t, west.rigCluster}
		var evictions kubetest.Log
		east.startOperator(evictions.Hook).await("The operator is ready")
		h := east.hosts("holder")[0]
		source := east.t.TempDir() + "/app.yaml"
		leases := hubtest.Client(east.t, hubtest.AdminToken, url)
		for _, rig := range []machineRig{east, west} {
			rig.write(source, fmt.Sprintf(leasedWorkload, map[string]string{"east": "pool: test"}[rig.name]))
			rig.lockstep("apply", "billing", source, "-n", "billing").exits(0)
		}
		east.until("a standby", func() bool {
			found, err := leases.Get(east.t.Context(), "billing", "billing")
			return err == nil && found.Holder == "east" && found.Ready && slices.Equal(found.Waiting, []string{"west"})
		})
		// The host stays down, so what is seen then was so at its reboot.
		h.HangAtNextReboot()
		op := east.detach("reboot holder")
		east.awaitOperation(op, `"Running"`)
		admin.run("audit").exits(0, "from east to west")
		if pods, err := east.core.CoreV1().Pods("billing").
			List(east.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=holder"}); err != nil ||
			slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) {
			east.t.Errorf("the holder's pod still ran: %v", err)
		}
		west.until("west to hold the lease", func() bool {
			found, err := leases.Get(east.t.Context(), "billing", "billing")
			return err == nil && found.Holder == "west" && found.Ready
		})
		if evicted := evictions.Lines(func(r kubetest.Request) bool { return r.WritesTo("/eviction") }); len(evicted) > 0 {
			east.t.Errorf("the pod was evicted, and not stopped by its lease: %v", evicted)
		}
		east.until("the host to go down", func() bool { return strings.Contains(east.machine("list").exits(0), "NotReady") })
		h.SetPower(true)
		east.awaitOperation(op, `"Complete"`)
		east.rebooted([]*hosts.Host{h}, 1)
	})
}

const leasedWorkload = `apiVersion: v1
kind: Namespace
metadata: {name: billing, labels: {lockstep.dev/leases: enabled}}
---
apiVersion: lockstep.dev/v1alpha1
kind: BerthLease
metadata: {name: billing}
spec: {leaseName: billing, holderIdentity: $(CLUSTER), ttlSeconds: 60, heartbeatIntervalSeconds: 1, semantics: at-most-once,
  target: {apiVersion: apps/v1, kind: Deployment, name: billing}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing}
spec:
  selector: {matchLabels: {app: billing}}
  template:
    metadata: {labels: {app: billing}}
    spec: {terminationGracePeriodSeconds: 1, nodeSelector: {%s}, containers: [{name: a, image: a}]}
`

func TestDemoOfMachines(t *testing.T) {
	onlyIfSlow(t)
	t.Parallel()
	p, scratch := alone(t).command("", "lockstep", "demo", "machines"), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+scratch)
	output := p.start().exits(0, "hosts are simulated", "5 of 5 complete", "RebootNotObserved", "NotBack", "(now: host-5)")
	if _, end, _ := strings.Cut(output, "Someone gets"); strings.Contains(end, "Cordoned") {
		t.Errorf("the demo ends with a cordon:\n%s", end)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
