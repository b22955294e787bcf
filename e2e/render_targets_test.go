//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestRender_IsValidatedByATargetsWorker(t *testing.T) {
	var traffic tap
	r := newWorkerRig(newStackFolder(t), traffic.before(t))
	r.connectWithKey("west", map[string]string{"values.yaml": "sops.yaml"})
	r.in["west"].Create("someone", kubetest.ConfigMap("site", "name: open-to-all"))
	r.in["west"].Create("someone", kubetest.Secret("long", "Xq9-looked-up"))
	r.in["west"].Create("someone", kubetest.Secret("short", "Xq9z1"))
	r.in["west"].Create("someone", kubetest.Secret("given", "Xq9-referred-to"))
	lookup := func(kind, name, key string) string {
		return `(lookup "v1" "` + kind + `" .Release.Namespace "` + name + `").data.` + key
	}
	shows := func(name, value string) {
		r.givesChart(name, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+"}\ndata: {v: \"<is {{ "+value+" }}>\"}\n")
	}
	var printed strings.Builder
	const none = "KUBECONFIG=/nowhere"
	run := func(line string, status int, texts ...string) string {
		out := r.does(line+" --validate --target west", none).exits(status, texts...)
		printed.WriteString(out)
		return out
	}
	in := " -n " + r.Namespace

	// Output without a secret is a context's, though the chart has read one, and has one in another template.
	shows("open", "print .Capabilities.KubeVersion (empty "+lookup("Secret", "long", "password")+") "+lookup("ConfigMap", "site", "name"))
	r.write("open/templates/login.yaml", kubetest.Secret("login", "{{ "+lookup("Secret", "long", "password")+" }}"))
	for _, line := range []string{
		"render app ./open -s objects.yaml", "template ./open -s objects.yaml -o json", "render app ./open --hide-secrets",
	} {
		same(t, line, r.stackFolder.does(line+in+" --validate --context west").exits(0, "open-to-all"), run(line+in, 0))
	}
	if out := run("render app ./open"+in, 1, "secret in Secret login", "pass --hide-secrets"); strings.Contains(out, "kind:") {
		t.Errorf("a refusal has printed objects:\n%s", out)
	}
	r.does("render app ./open --validate --target west", none, r.token("viewer", "release.read@*")).exits(1, "release.apply")

	short := lookup("Secret", "short", "password") + " | b64dec"
	for _, value := range []string{".Values.password", lookup("Secret", "long", "password"), short} {
		shows("app", value)
		run("template ./app -f sops.yaml"+in, 1, "secret in ConfigMap app", "pass --hide-secrets")
		run("template ./app -f sops.yaml --hide-secrets"+in, 0, "(hidden)")
		shows("app", "fail ("+value+")")
		run("template ./app -f sops.yaml --hide-secrets"+in, 1, "cannot render chart app")
	}

	// A value that could be there by chance is told by where the chart puts it.
	for name, value := range map[string]string{"word": "letmein", "pin": "4821"} {
		r.in["west"].Create("someone", kubetest.Secret(name, `"`+value+`"`))
		found := lookup("Secret", name, "password")
		r.givesChart("app", kubetest.ConfigMap("app", fmt.Sprintf(`a: "is={{ %s | b64dec }}", b: "{{ %[1]s }}", same: "%s"`, found, value)))
		run("template ./app"+in, 1, "secret in ConfigMap app")
		for _, out := range []string{run("template ./app --hide-secrets"+in, 0), r.does("plan app ./app --target west" + in).exits(0)} {
			if strings.Count(out, value) != 1 || strings.Contains(out, base64.StdEncoding.EncodeToString([]byte(value))) {
				t.Errorf("%s is to show only where the chart has it by chance:\n%s", value, out)
			}
		}
	}

	r.givesChart("app", kubetest.ConfigMap("app", "user-{{ .Values.password }}: yes-please"))
	run("template ./app -f sops.yaml"+in, 1, "secret in ConfigMap app")
	run("template ./app -f sops.yaml --hide-secrets"+in, 0, "user-(hidden)")

	// A stack's release sees what those that it needs have made, and so their secrets.
	shows("first", ".Values.given")
	shows("second", lookup("ConfigMap", "first", "v"))
	r.givesChart("broken", "{{ fail .Values.password }}")
	r.write("unread/Chart.yaml", "{")
	entries := []string{"first, values: [{given: open-to-all}]", "second, needs: [first], selector: tier=prod", "open, selector: tier=canary"}
	r.lists(eastAndTarget, entries...)
	got := []string{run("render", 0), run("render --only second", 0, "<is <is open-to-all>>")}
	r.lists(eastAndWest, entries...)
	same(t, "the stack", r.stackFolder.does("render --validate --context west").exits(0), got[0])
	same(t, "one release", r.stackFolder.does("render --validate --context west --only second").exits(0), got[1])
	r.lists(eastAndTarget, "first, valuesFrom: [{secret: given, key: password, targetPath: given}]", "second, needs: [first, broken, unread]",
		"broken, values: [sops.yaml]", "unread")
	run("render --only second", 1, "secret in ConfigMap second", "pass --hide-secrets")
	run("render --only second --hide-secrets", 0, "(hidden)", "that need broken are rendered without", "that need unread are rendered without")
	run("render --only broken", 1, "lockstep.yaml:7: release broken")

	r.does("audit --action release.plan").exits(0, "stack "+r.Namespace+"/platform", "render; on west")
	r.hasNone(&traffic, printed.String(), "falseopen-to-all", "Xq9", "WHE5", "sops-value-")
}
