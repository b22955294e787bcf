package operator_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/operator"
	"github.com/lockstep-fleet/lockstep/lease"
)

type answer struct {
	status      int
	RemainingMs int64
	Pinned      bool
}

// ask plays a pod's guard.
func (s *scene) ask(url string, pod types.UID) (a answer) {
	s.Helper()
	var secret corev1.Secret
	must(s.T, s.cluster.Get(s.Context(), client.ObjectKey{Namespace: operator.DefaultNamespace, Name: "lockstep-operator"}, &secret))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	guard := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := guard.Post(url+"/guard/"+s.ns+"/app", "application/json", strings.NewReader(`{"podUID":"`+string(pod)+`"}`))
	if err != nil {
		return a
	}
	defer func() { _ = response.Body.Close() }()
	if a.status = response.StatusCode; a.status == http.StatusOK {
		must(s.T, json.NewDecoder(response.Body).Decode(&a))
	}
	return a
}

func TestAnotherReplicaCarriesOnStopping(t *testing.T) {
	r := newRig(t)
	s := r.scene(t)
	_, letGo := s.startStubborn()
	pod, second := s.awaitPods(1, "1")[0].UID, freeURL(t)
	await, _ := r.launch(second)
	s.until("the replica that does not lead says so", func() bool { return s.ask(second, pod).status == http.StatusServiceUnavailable })
	if a := s.ask(r.url, "another"); a.status != http.StatusForbidden {
		t.Errorf("a pod that is not registered got %+v", a)
	}
	s.handOff()
	s.awaitStopping()

	// The leader's TTL is longer than this waits, so it must have stepped down.
	r.stop()
	await()
	s.awaitStopping()
	if a := s.ask(second, pod); a.status != http.StatusOK || a.RemainingMs < 30_000 || a.RemainingMs > 60_000 || a.Pinned {
		t.Errorf("a pod that is stopping got %+v", a)
	}
	letGo()
	s.west()
	if pods := s.pods(); len(pods) > 0 {
		t.Errorf("west has the lease while %d pods run", len(pods))
	}
}

// TestHubOutage has three leases sit through one outage, and a restart within it.
func TestHubOutage(t *testing.T) {
	r := newRig(t)
	start := func(semantics, guard string) (*scene, corev1.Pod) {
		s, pod := r.scene(t), template(1)
		l := s.berthLease("apps/v1", "Deployment")
		l.Spec.TTLSeconds, l.Spec.Semantics, l.Annotations = 10, semantics, map[string]string{v1alpha1.GuardAnnotation: guard}
		pod.Spec.Containers[0].Command = []string{"serve"}
		s.create(l, s.deployment(1, pod))
		return s, s.awaitPods(1, "1")[0]
	}
	pinned, pinnedPod := start(v1alpha1.AtMostOnce, "true")
	_, err := r.hub.Pin(t.Context(), pinned.ns, "app")
	must(t, err)
	pinned.until("the pin is confirmed", func() bool { return pinned.onHub().Pin == lease.Pinned })
	if w := pinned.status().Workload; w.Pin != pinned.onHub().PinID {
		t.Fatalf("the pin was confirmed before it was stored: %+v", w)
	}
	loose, loosePod := start(v1alpha1.AtLeastOnce, "false")
	strict, _ := start(v1alpha1.AtMostOnce, "false")

	r.server.Stop()
	strict.awaitPods(0, "")
	// The stored deadline is rounded down to a second.
	if w := strict.status().Workload; w.Deadline == nil || time.Since(w.Deadline.Time) > time.Second {
		t.Errorf("the pod outlived the deadline: %+v", w)
	}
	strict.awaitReason("HubReachable", "RequestFailed")
	loose.awaitState("unconfirmed")
	r.stop()
	r.start()
	pinned.until("the guard hears of the pin", func() bool { return pinned.ask(r.url, pinnedPod.UID).Pinned })
	must(t, r.cluster.Delete(t.Context(), &loosePod))
	if loose.awaitPods(1, "1")[0].UID == loosePod.UID {
		t.Error("the deleted pod was not replaced")
	}

	hubtest.Start(t, r.server.Config)
	loose.awaitState("held")
	strict.awaitPods(1, "2")
	_, err = r.hub.Unpin(t.Context(), pinned.ns, "app", false)
	must(t, err)
	pinned.until("the lifting is stored", func() bool { w := pinned.status().Workload; return w.Pin == 0 && w.LiftedPin != 0 })
	if a := pinned.ask(r.url, pinnedPod.UID); a.status != http.StatusOK || a.Pinned {
		t.Errorf("the guard got %+v", a)
	}
	loose.awaitRenewals()
	if now := pinned.onHub(); now.Pin != lease.PinLifting {
		t.Errorf("the pin went before the guard had asked again: %+v", now)
	}
	pinned.ask(r.url, pinnedPod.UID)
	pinned.until("the pin has gone", func() bool { return pinned.onHub().Pin == "" })

	// A pin that is lifted by force must not stay in the status either.
	_, err = r.hub.Pin(t.Context(), pinned.ns, "app")
	must(t, err)
	pinned.until("the second pin is confirmed", func() bool { return pinned.onHub().Pin == lease.Pinned })
	_, err = r.hub.Unpin(t.Context(), pinned.ns, "app", true)
	must(t, err)
	pinned.until("it is forgotten", func() bool { return pinned.status().Workload.Pin == 0 })
	if pinned.awaitPods(1, "1")[0].UID != pinnedPod.UID {
		t.Error("the pinned pod was replaced")
	}
}
