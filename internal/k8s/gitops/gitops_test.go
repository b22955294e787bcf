package gitops

import (
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/release"
)

func TestAViewKeepsTheMapsAboveItsSettings(t *testing.T) {
	live := object.Decoded([]byte(`{"kind": "ApplicationSet", "operation": {"sync": {"manifests": ["secret"]}},
		"metadata": {"annotations": {"copy": "secret"}, "labels": {"app.fluxcd.controlplane.io/name": "secret", "other": "secret"}},
		"spec": {"preservedFields": {"labels": ["a"]}, "kubeConfig": {"secretRef": "secret"}, "destination": "secret",
			"dependsOn": [{"name": "a", "readyExpr": "secret"}, "secret"]}}`))
	const want = `{"kind":"ApplicationSet","metadata":{"annotations":{},"labels":{"app.fluxcd.controlplane.io/name":""}},"operation":{},` +
		`"spec":{"dependsOn":[{"name":"a"},null],"destination":null,"kubeConfig":{},"preservedFields":{}}}`
	if got := string(object.Encode(viewOf(live))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// With no client, a request would panic.
func TestOnlyTheSettingsOfAControllerAreReached(t *testing.T) {
	suspend := object.Map{"spec": object.Map{"suspend": true}}
	for _, ref := range []release.OwnerRef{{Kind: "Secret"}, {Group: GroupArgo, Kind: "Workflow"}, {Group: "app.k8s.io", Kind: Application}} {
		_, listed := List(t.Context(), nil, ref)
		_, got := Get(t.Context(), nil, ref)
		_, patched := Patch(t.Context(), nil, ref, suspend)
		for _, err := range []error{listed, got, patched} {
			if err == nil || !strings.Contains(err.Error(), "is no kind") {
				t.Errorf("%s: got %v", ref, err)
			}
		}
	}
	for _, patch := range []string{`{"spec": {"source": {}}}`, `{"metadata": {"annotations": {"other": null}}}`, `{"spec": "text"}`} {
		if _, err := Patch(t.Context(), nil, Kinds[0], object.Decoded([]byte(patch))); err == nil || !strings.Contains(err.Error(), "more than") {
			t.Errorf("%s: got %v", patch, err)
		}
	}
}
