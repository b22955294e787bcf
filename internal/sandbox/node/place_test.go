package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestPlace(t *testing.T) {
	const (
		own      = "{metadata: {name: sandbox}}"
		cordoned = "{metadata: {name: sandbox}, spec: {unschedulable: true}}"
		tainted  = "{metadata: {name: sandbox}, spec: {taints: [{key: k, value: v, effect: NoSchedule}]}}"
		added    = "{metadata: {name: added, labels: {zone: a}}}"
	)
	affinity := func(term string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{" + term + "}]}}}"
	}
	for _, c := range []struct{ pod, nodes, want string }{
		{"", added + "," + own, "sandbox"},
		{"", added + "," + cordoned, "added"},
		{"", cordoned, "1 node(s) were unschedulable"},
		{"", tainted, "1 node(s) had untolerated taint(s)"},
		{"tolerations: [{key: k, value: other}]", tainted, "1 node(s) had untolerated taint(s)"},
		{"tolerations: [{key: k, value: v}]", tainted, "sandbox"},
		{"tolerations: [{operator: Exists}]", cordoned, "sandbox"},
		{"nodeSelector: {zone: a}", own + "," + added, "added"},
		{affinity("matchFields: [{key: metadata.name, operator: In, values: [added]}]"), own + "," + added, "added"},
		{affinity("matchExpressions: [{key: gpu, operator: Exists}]"), own + "," + added, "2 node(s) didn't match Pod's node affinity/selector"},
	} {
		var in struct {
			Pod   *corev1.Pod
			Nodes []*corev1.Node
		}
		if err := yaml.Unmarshal([]byte("{pod: {spec: {"+c.pod+"}}, nodes: ["+c.nodes+"]}"), &in); err != nil {
			t.Fatal(err)
		}
		if chosen, obstacle := place(in.Pod, in.Nodes); chosen+obstacle != c.want {
			t.Errorf("pod {%s} on %s: got %q and %q, want %q", c.pod, c.nodes, chosen, obstacle, c.want)
		}
	}
}
