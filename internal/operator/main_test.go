package operator_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/deploy/deploytest"
	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/leases/operator/target"
	"github.com/lockstep-fleet/lockstep/internal/operator"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/lease"
)

const patience = 45 * time.Second

func TestMain(m *testing.M) {
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		panic(err)
	}
	os.Exit(sandboxtest.Main(m))
}

// rig is a hub and an operator. A cluster has one operator at a time, so only the
// subtests of a rig's test run in parallel.
type rig struct {
	t       *testing.T
	server  *hubtest.Hub
	hub     *lease.Client
	cluster client.WithWatch
	config  *rest.Config
	url     string
	listen  string
	stop    func()
	adjust  func(*operator.Options)
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, server: hubtest.Start(t, hub.Config{}), config: rest.CopyConfig(sandboxtest.Shared(t).Config("")), url: freeURL(t)}
	r.hub, r.config.QPS = hubtest.Client(t, hubtest.AdminToken, r.server.URL), -1
	var err error
	r.cluster, err = client.NewWithWatch(r.config, client.Options{})
	must(t, err)
	r.grantRights()
	r.removeBerthLeases()
	must(t, client.IgnoreAlreadyExists(r.cluster.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: operator.DefaultNamespace, Name: "registry"},
		Type:       corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: `{"auths":{}}`},
	})))
	r.start()
	return r
}

// removeBerthLeases keeps this rig's operator from taking up what earlier tests have left.
// Deleting their namespaces would not, as only an operator takes off a finalizer.
func (r *rig) removeBerthLeases() {
	var left v1alpha1.BerthLeaseList
	if err := r.cluster.List(r.t.Context(), &left); !meta.IsNoMatchError(err) {
		must(r.t, err)
	}
	for _, l := range left.Items {
		noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		must(r.t, client.IgnoreNotFound(r.cluster.Patch(r.t.Context(), &l, noFinalizers)))
		must(r.t, client.IgnoreNotFound(r.cluster.Delete(r.t.Context(), &l)))
	}
}

// grantRights installs the chart's RBAC for leases, which is all that the tests' operators have.
func (r *rig) grantRights() {
	deploytest.Grant(r.t, r.config, operator.DefaultNamespace, `connection: {url: "https://hub.example.com"}
image: {repository: registry.example.com/lockstep, tag: test, pullSecrets: [registry]}
operator:
  enabled: true
  cluster: east
  audience: any
  machines: {enabled: false}
  extraRules: [{apiGroups: [example.com], resources: [herds, herds/scale], verbs: [get, list, watch, patch]}]`)
}

func (r *rig) asOperator() *rest.Config {
	config := rest.CopyConfig(r.config)
	config.Impersonate.UserName = deploytest.User(operator.DefaultNamespace, "lockstep-operator")
	return config
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), object))
	return object
}

func freeURL(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return "https://" + listener.Addr().String()
}

// launch starts a replica, and returns what waits for it to lead and what stops it.
func (r *rig) launch(url string) (await, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan struct{})
	log := slog.New(slog.DiscardHandler)
	if testing.Verbose() {
		log = slog.Default()
	}
	o := operator.Options{Config: r.asOperator(), Hub: r.hub, Cluster: "east", WebhookURL: url, Listen: r.listen,
		GuardPullSecrets: []string{"registry"}, LeaderTTL: time.Minute, Log: log, Ready: func() { close(ready) }}
	if r.adjust != nil {
		r.adjust(&o)
	}
	go func() {
		defer close(done)
		if err := operator.Run(ctx, o); err != nil {
			r.t.Errorf("the operator failed: %v", err)
		}
	}()
	stop = func() { cancel(); <-done }
	r.t.Cleanup(stop)
	return func() {
		select {
		case <-ready:
		case <-done:
			r.t.FailNow()
		case <-time.After(patience):
			r.t.Fatal("the operator did not become ready")
		}
	}, stop
}

func (r *rig) start() {
	var await func()
	await, r.stop = r.launch(r.url)
	await()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is a namespace that has opted in. Its BerthLease, the hub's lease and the
// target are all named app.
type scene struct {
	*rig
	*testing.T
	ns string
	// unguarded is set where processes really run, as these tests have no lockstep to guard them.
	unguarded bool
}

func (r *rig) scene(t *testing.T) *scene {
	s := &scene{rig: r, T: t, ns: sandboxtest.Namespace(t)}
	s.optIn(`"enabled"`)
	return s
}

func (s *scene) optIn(value string) {
	s.Helper()
	must(s.T, s.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ns}},
		`{"metadata":{"labels":{"lockstep.dev/leases":`+value+`}}}`))
	// The API server picks webhooks by its own cache of namespaces. Ours warns of a
	// target that exists already.
	s.until("admission follows the label", func() bool {
		l := s.berthLease("v1", "Namespace")
		l.Name, l.Spec.Target.Name = "probe", s.ns
		warned := &warnings{}
		config := rest.CopyConfig(s.config)
		config.WarningHandlerWithContext = warned
		c, err := client.New(config, client.Options{Mapper: s.cluster.RESTMapper()})
		return err == nil && c.Create(s.Context(), l, client.DryRunAll) == nil && warned.seen == (value != "null")
	})
}

type warnings struct{ seen bool }

func (w *warnings) HandleWarningHeaderWithContext(context.Context, int, string, string) {
	w.seen = true
}

func (s *scene) meta() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: s.ns, Name: "app"} }
func (s *scene) key() client.ObjectKey   { return client.ObjectKey{Namespace: s.ns, Name: "app"} }

func (s *scene) patch(object client.Object, text string) error {
	return s.cluster.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, []byte(text)))
}

func (s *scene) create(objects ...client.Object) {
	s.Helper()
	for _, object := range objects {
		must(s.T, s.cluster.Create(s.Context(), object))
	}
}

func (s *scene) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			status := s.status()
			s.Fatalf("never true: %s\nstatus: %+v\nworkload: %+v", what, status, status.Workload)
		}
	}
}

func (s *scene) berthLease(apiVersion, kind string) *v1alpha1.BerthLease {
	l := &v1alpha1.BerthLease{ObjectMeta: s.meta(), Spec: v1alpha1.BerthLeaseSpec{
		LeaseName: "app", HolderIdentity: "$(CLUSTER)", TTLSeconds: 60, HeartbeatIntervalSeconds: 1, Semantics: v1alpha1.AtMostOnce}}
	if s.unguarded {
		l.Annotations = map[string]string{v1alpha1.GuardAnnotation: "false"}
	}
	if kind != "" {
		l.Spec.Target = &v1alpha1.TargetRef{APIVersion: apiVersion, Kind: kind, Name: "app"}
	}
	return l
}

var labels = map[string]string{"app": "app"}

func template(grace int64) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{TerminationGracePeriodSeconds: &grace, Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
}

// stubborn is a real process that writes its token to a file, and at SIGTERM lives on
// until it is let go.
func (s *scene) stubborn() (pod corev1.PodTemplateSpec, token func() string, letGo func()) {
	s.unguarded = true
	dir := s.TempDir()
	pod = template(50)
	pod.Annotations = map[string]string{"lockstep.dev/sandbox": "run"}
	pod.Spec.Containers[0].Command = []string{"sh", "-c",
		fmt.Sprintf(`d='%s'; trap 'while [ -d "$d" ] && [ ! -e "$d/go" ]; do sleep 0.05; done; exit' TERM
printf %%s "${LOCKSTEP_FENCING_TOKEN:-none}" >"$d/token"; while :; do sleep 0.1; done`, dir)}
	token = func() string { text, _ := os.ReadFile(filepath.Join(dir, "token")); return string(text) }
	return pod, token, sync.OnceFunc(func() { must(s.T, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600)) })
}

func (s *scene) deployment(replicas int32, pod corev1.PodTemplateSpec) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: s.meta(),
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: pod}}
}

func (s *scene) liveDeployment() (d appsv1.Deployment) {
	s.Helper()
	must(s.T, s.cluster.Get(s.Context(), s.key(), &d))
	return d
}

func (s *scene) status() v1alpha1.BerthLeaseStatus {
	s.Helper()
	var l v1alpha1.BerthLease
	must(s.T, client.IgnoreNotFound(s.cluster.Get(s.Context(), s.key(), &l)))
	if l.Status.Workload == nil {
		l.Status.Workload = &v1alpha1.WorkloadStatus{}
	}
	return l.Status
}

func (s *scene) awaitState(state string) {
	s.Helper()
	s.until("the lease is "+state, func() bool { return s.status().LeaseState == state })
}

func (s *scene) awaitReason(condition, reason string) {
	s.Helper()
	s.until(condition+" has the reason "+reason, func() bool {
		found := meta.FindStatusCondition(s.status().Conditions, condition)
		return found != nil && found.Reason == reason
	})
}

// pods returns those that have no gate and have not ended.
func (s *scene) pods() (pods []corev1.Pod) {
	s.Helper()
	var list corev1.PodList
	must(s.T, s.cluster.List(s.Context(), &list, client.InNamespace(s.ns)))
	for _, pod := range list.Items {
		if !target.Gated(&pod) && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			pods = append(pods, pod)
		}
	}
	return pods
}

// awaitPods waits until n pods run, all with that token.
func (s *scene) awaitPods(n int, token string) (pods []corev1.Pod) {
	s.Helper()
	s.until(fmt.Sprintf("%d pods run with token %q", n, token), func() bool {
		pods = s.pods()
		for _, pod := range pods {
			if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || pod.Annotations[v1alpha1.TokenAnnotation] != token {
				return false
			}
		}
		return len(pods) == n
	})
	return pods
}

func (s *scene) onHub() lease.Lease {
	found, _ := s.hub.Get(s.Context(), s.ns, "app")
	return found
}

// awaitRenewals proves that time has passed, and that the tenure is kept meanwhile.
func (s *scene) awaitRenewals() {
	s.Helper()
	for range 2 {
		last := s.onHub().RenewedAt
		s.until("the lease is renewed", func() bool { return s.onHub().RenewedAt.After(last) })
	}
}

// west acquires the lease as another cluster would.
func (s *scene) west() *lease.Tenure {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	tenure, err := (&lease.Keeper{Client: s.hub, Namespace: s.ns, Name: "app", Holder: "west", TTL: time.Minute}).Acquire(ctx)
	must(s.T, err)
	s.Cleanup(tenure.Abandon)
	return tenure
}

func (s *scene) handOff() {
	s.Helper()
	_, err := s.hub.Handoff(s.Context(), s.ns, "app", "west", true)
	must(s.T, err)
}
