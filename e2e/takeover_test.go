//go:build unix

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// Helm has a release in two clusters, and an Argo CD in a third has another in one of them.
func TestStack_IsTakenOverAndGivenBack(t *testing.T) {
	_, err := exec.LookPath("helm")
	testenv.Need(t, "Helm", err)
	s := newStackFolder(t)
	chart := func(password string) {
		s.givesChart("shop", kubetest.Deployment("web", "web")+kubetest.Secret("login", password))
	}
	chart("sesame-1")
	in := func(context string) fixture { return fixture{s.in[context], t, s.kubeconfig} }
	in("east").helm("install", "shop", s.dir+"/shop", "--kube-context=east", "--server-side=false").exits(0)
	in("west").helm("install", "shop", s.dir+"/shop", "--kube-context=west").exits(0)
	pods := in("east").webPods() + in("west").webPods()

	hub, name := s.in["north"], s.Namespace
	defineController(t, hub, argoApplication, anyFields)
	hub.Create("argocd", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: "+name+"}, "+
		"spec: {destination: {name: east}, syncPolicy: {automated: {prune: true}}}}")
	s.in["east"].Create("argocd-controller",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, labels: {app.kubernetes.io/instance: "+name+"}}, data: {k: v}}")
	s.gives("notes", kubetest.ConfigMap("notes", "k: v"))
	s.lists(eastAndWest+"waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod, approval: true}]\n",
		"shop", "notes, selector: tier=canary")

	chart("sesame-2")
	out := s.sparing().does("migrate -o json").exits(1, "shop@west differs from what runs", "data.password", "--allow-changes",
		"--controller-context", `"done": false`)
	if strings.Contains(out, "sesame") || strings.Contains(out, "c2VzYW1l") {
		t.Errorf("the plan shows a secret:\n%s", out)
	}
	chart("sesame-1")
	s.sparing().does("migrate --controller-context north").exits(1, "> suspend Application", "pass --yes")
	s.sparing().does("migrate --controller-context north --yes --dry-run").exits(0)
	s.does("migrate --controller-context north --yes").exits(0, "stack revision 1 (migrate)")
	same(t, "the policy", "{}", hub.Field(argoApplication+name, "spec.syncPolicy"))
	s.sparing().does("plan --exit-code").exits(0)

	s.sparing().does("eject").exits(1, "pass --stack FILE or --yes")
	s.sparing().does("eject shop --dry-run").exits(1, "--dry-run is for a stack")
	s.does("eject --stack lockstep.yaml --controller-context north").exits(0, "Ejected 3 members")
	same(t, "the policy", "true", hub.Field(argoApplication+name, "spec.syncPolicy.automated.prune"))
	in("west").helm("history", "shop", "--kube-context=west").exits(0, "Install complete", "deployed")
	same(t, "pods", pods, in("east").webPods()+in("west").webPods())
}
