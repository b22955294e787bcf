package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/pki"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// phalanxStack is part of the Rubin Science Platform, with the values of two of its environments. The chart
// strimzi-access-operator has the CRD of the others' KafkaAccesses. The corpus lacks the other operators, so the
// test's own releases stand in for them. Its words in capitals are filled in.
const phalanxStack = `name: phalanx
namespace: LEDGER
clusters:
  - {context: east, labels: {env: idfdev}}
  - {context: west, labels: {env: idfint}}
waves:
  - {name: dev, selector: env=idfdev}
  - {name: int, selector: env=idfint}
x-chart: &chart
  values:
    - CHARTS/${release}/values-${labels.env}.yaml
    - image: {tag: VERSION}
      global: {host: "${context}.example.com", baseUrl: "https://${context}.example.com", environmentName: "${labels.env}",
        repertoireUrl: "https://${context}.example.com/repertoire", vaultSecretsPath: secret/VERSION}
  source: CHARTS/${release}
x-app: &app {<<: *chart, needs: [webhook, secrets]}
defaults: {namespace: LEDGER-apps, rules: [rules.yaml]}
releases:
  - {<<: *chart, name: strimzi-access-operator, namespace: LEDGER-operators}
  - {name: crds, namespace: LEDGER-operators, source: ./crds.yaml}
  - {name: webhook, namespace: LEDGER-operators, source: ./webhook.yaml, needs: [crds, strimzi-access-operator]}
  - {name: secrets, source: ./secrets.yaml}
  - {<<: *app, name: herald}
  - {<<: *app, name: muster, selector: env=idfdev}
  - {<<: *app, name: semaphore, set: [config.updateSchema=true]}
  - {<<: *app, name: OPTIONAL}
  - <<: *app
    name: squareone
    needs: [MORE semaphore, herald, muster, OPTIONAL]
    overrides: [{selector: env=idfint, set: [image.tag=LAST], grace: GRACE}]
`

// morePhalanx are the releases that a sample leaves out.
const morePhalanx = `  - {<<: *app, name: butler}
  - {<<: *app, name: datalinker}
  - {<<: *app, name: ghostwriter}
  - {<<: *app, name: wobbly, needs: [datalinker]}
  - {<<: *app, name: mobu, needs: [butler]}
`

// phalanxKinds are the custom resources of the charts.
var phalanxKinds = []string{
	"access.strimzi.io/v1alpha1/KafkaAccess", "ricoberger.de/v1alpha1/VaultSecret",
	"gafaelfawr.lsst.io/v1alpha1/GafaelfawrIngress", "gafaelfawr.lsst.io/v1alpha1/GafaelfawrServiceToken",
}

// stamper is a webhook: `stamper PORT CERTIFICATE KEY` gives each object the annotation "stamped".
func stamper() {
	stamp := func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if review.Request.Operation != admissionv1.Delete {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch = []byte(`[{"op": "add", "path": "/metadata/annotations/stamped", "value": "yes"}]`)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}
	log.Fatal(http.ListenAndServeTLS("127.0.0.1:"+os.Args[1], os.Args[2], os.Args[3], http.HandlerFunc(stamp)))
}

// stamperRelease has a pod that really runs. While none does, no custom resource of the charts can be written or deleted.
func stamperRelease(t *testing.T, namespace, guarded string) string {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		t.Fatal(err)
	}
	pair, err := authority.Server("stamper." + namespace + ".svc")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: stamper}, stringData: {crt: %q, key: %q}}
---
{apiVersion: v1, kind: Service, metadata: {name: stamper}, spec: {selector: {app: stamper}, ports: [{port: 443, targetPort: https}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stamper}
spec:
  selector: {matchLabels: {app: stamper}}
  template:
    metadata: {labels: {app: stamper}, annotations: {lockstep.dev/sandbox: run}}
    spec:
      volumes: [{name: tls, secret: {secretName: stamper}}]
      containers:
        - {name: app, image: "stamper:VERSION", command: [stamper, $(LOCKSTEP_SANDBOX_PORT_8443), /tls/crt, /tls/key],
          volumeMounts: [{name: tls, mountPath: /tls}], ports: [{name: https, containerPort: 8443}],
          readinessProbe: {tcpSocket: {port: https}, periodSeconds: 1}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: stamper.example.com
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 30
    clientConfig: {service: {namespace: %[3]s, name: stamper}, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    rules:
      - {apiGroups: [access.strimzi.io, ricoberger.de, gafaelfawr.lsst.io], apiVersions: ["*"], resources: ["*"], operations: ["*"]}
`, pair.Cert, pair.Key, namespace, base64.StdEncoding.EncodeToString(authority.Cert), guarded)
}

// standInCRD takes any resource of a kind, given as GROUP/VERSION/KIND.
func standInCRD(kind string) string {
	parts := strings.Split(kind, "/")
	plural := strings.Replace(strings.ToLower(parts[2])+"s", "sss", "sses", 1)
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s}, versions: [{name: %s, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, plural, parts[0], parts[2], parts[1])
}

// wantedSecrets adds the Secrets that pods refer to, with their keys.
func wantedSecrets(value any, found map[string]map[string]string) {
	want := func(name any, key any) {
		if name, ok := name.(string); ok {
			if found[name] == nil {
				found[name] = map[string]string{}
			}
			if key, ok := key.(string); ok {
				found[name][key] = "what-an-operator-would-fetch"
			}
		}
	}
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			wantedSecrets(inner, found)
		}
	case map[string]any:
		ref, _ := value["secretKeyRef"].(map[string]any)
		want(ref["name"], ref["key"])
		want(value["secretName"], nil)
		for _, inner := range value {
			wantedSecrets(inner, found)
		}
	}
}

// TestStack_OfRealCharts takes a platform of other people's charts through its whole life. The clusters have none of its CRDs or
// namespaces at first.
func TestStack_OfRealCharts(t *testing.T) {
	t.Parallel()
	charts, box, ledger, dir := testenv.Corpus(t, "phalanx/applications"), sandboxtest.Fleet(t), sandboxtest.FleetNamespace(t), t.TempDir()
	f, file := fixture{&kubetest.Cluster{}, t, box.Kubeconfig()}, filepath.Join(dir, "lockstep.yaml")
	operators, apps := ledger+"-operators", ledger+"-apps"
	in := func(context, namespace string) *kubetest.Cluster {
		return kubetest.New(t, box.Config(context), namespace)
	}
	east, west := in("east", apps), in("west", apps)
	t.Cleanup(func() {
		for _, c := range []*kubetest.Cluster{east, west} {
			for _, crd := range c.List("CustomResourceDefinition") {
				if owner := crd.GetLabels()["lockstep.dev/release-namespace"]; owner == operators {
					c.Delete("CustomResourceDefinition/" + crd.GetName())
				}
			}
		}
	})

	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	webhook := stamperRelease(t, operators, apps)
	describe := func(version, optional, last, grace string) {
		write("lockstep.yaml", strings.NewReplacer("LEDGER", ledger, "CHARTS", charts, "VERSION", version, "OPTIONAL", optional,
			"LAST", last, "GRACE", grace, "MORE", testenv.Sample("", "mobu, wobbly, ghostwriter,")).
			Replace(phalanxStack+testenv.Sample("", morePhalanx)))
		write("webhook.yaml", strings.Replace(webhook, ":VERSION", ":"+version, 1))
	}
	run := func(status int, says string, args ...string) string {
		t.Helper()
		began := time.Now()
		output := f.lockstep(append(args, "--stack", file)...).exits(status, says)
		t.Logf("%s took %s:\n%s", args, time.Since(began).Round(time.Second/10), output)
		return output
	}
	write("rules.yaml", "rules: [{kind: KafkaAccess, reportsStatus: false}]")
	write("crds.yaml", standInCRD(phalanxKinds[1])+standInCRD(phalanxKinds[2])+standInCRD(phalanxKinds[3]))
	write("secrets.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: none}}")
	describe("v1", "hips", "v1", "15s")
	wanted, secrets := map[string]map[string]string{"hoverdrive": {"slack-webhook": "what-an-operator-would-fetch"}}, ""
	for _, context := range []string{"east", "west"} {
		wantedSecrets(f.rendered("lockstep", []string{"render", "--stack", file, "--context", context}), wanted)
	}
	for name, keys := range wanted {
		data, _ := json.Marshal(keys)
		secrets += fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: %s}\n", name, data)
	}
	write("secrets.yaml", secrets)

	// workloads names those of both clusters, by the tags of their images.
	workloads := func() string {
		var all []string
		for _, c := range []*kubetest.Cluster{east, west, in("east", operators), in("west", operators)} {
			for _, u := range slices.Concat(c.List("Deployment"), c.List("StatefulSet")) {
				containers, _, _ := unstructured.NestedSlice(u.Object, "spec", "template", "spec", "containers")
				_, tag, _ := strings.Cut(containers[0].(map[string]any)["image"].(string), ":")
				all = append(all, tag)
			}
		}
		slices.Sort(all)
		return fmt.Sprint(len(all), " of ", slices.Compact(all), ", hips: ", west.Get("Deployment/hips") != nil)
	}
	resources := func() (all []string) {
		for _, c := range []*kubetest.Cluster{east, west} {
			for _, kind := range phalanxKinds {
				for _, u := range c.List(kind) {
					all = append(all, fmt.Sprintln(kind, u.GetName(), u.GetUID(), u.Object["spec"], u.Object["config"], u.Object["template"]))
				}
			}
		}
		return all
	}
	everything := func() string {
		all := east.Snapshot() + west.Snapshot() + in("east", operators).Snapshot() + in("west", operators).Snapshot()
		// What a hook has made is not undone.
		objects := slices.DeleteFunc(strings.SplitAfter(all, "\n---\n"), func(o string) bool { return strings.Contains(o, "helm.sh/hook:") })
		return strings.Join(append(objects, resources()...), "")
	}
	count := testenv.Sample("13", "23")
	const vaultSecret = "ricoberger.de/v1alpha1/VaultSecret/herald"

	if output := run(0, "revision 1", "apply"); strings.Contains(output, "matches no object") {
		t.Errorf("a rule of the defaults is expected to match in every release:\n%s", output)
	}
	same(t, "the workloads", count+" of [v1], hips: true", workloads())
	same(t, "a resource of another release's CRD", "sasquatch", west.Field(phalanxKinds[0]+"/herald-kafka", "spec.kafka.name"))
	run(0, "No changes", "apply")

	// In each upgrade every release with a workload changes, the webhook's too. One leaves, and another comes.
	// The one that fails goes all the way there and back, so it stands for the other and for the rollback.
	if slow {
		describe("v2", "hoverdrive", "v2", "15s")
		run(0, "revision 2", "apply", "--yes")
		same(t, "the workloads", count+" of [v2], hips: false", workloads())
		same(t, "a resource", "secret/v2/herald", west.Field(vaultSecret, "spec.path"))
		same(t, "the webhook's stamp", "yes", west.Field(vaultSecret, "metadata.annotations.stamped"))
	}

	before := everything()
	describe("v3", testenv.Sample("hoverdrive", "hips"), "broken", "1s")
	run(1, "squareone@west", "apply", "--yes")
	same(t, "both clusters after the failure", before, everything())

	if slow {
		run(0, "revision 4", "rollback")
		same(t, "the workloads", count+" of [v1], hips: true", workloads())
		same(t, "a resource", "secret/v1/herald", east.Field(vaultSecret, "spec.path"))
	}

	run(0, "uninstalled", "uninstall", "--yes")
	same(t, "the workloads", "0 of [], hips: false", workloads())
	same(t, "the resources", "", strings.Join(resources(), ""))
	same(t, "the webhook", "<absent>", west.Field("admissionregistration.k8s.io/v1/MutatingWebhookConfiguration/"+operators, "kind"))
}
