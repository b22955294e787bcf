package stackfile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func hubWithTargets(context.Context) (map[string]Target, error) {
	edge := func(ring string) map[string]string { return map[string]string{"tier": "edge", "ring": ring} }
	return map[string]Target{
		"shop-1": {edge("1"), true}, "shop-2": {edge("2"), true}, "shop-3": {edge("2"), true}, "old": {edge("2"), false},
		"east": {map[string]string{"tier": "lab"}, true},
	}, nil
}

// outline gives each wave with its lag and its clusters, a target's in brackets, or else the error.
func outline(t *testing.T, o Options, text string) string {
	t.Helper()
	file, err := o.Parse(t.Context(), "f.yaml", []byte(text))
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, wave := range file.Waves {
		words = append(words, fmt.Sprintf("%s/%d:", wave.Name, wave.Lag))
		for _, c := range file.Clusters {
			if file.WaveOf[c.Context] == wave.Name {
				words = append(words, fmt.Sprintf(map[bool]string{true: "[%s]", false: "%s"}[c.Target], c.Context))
			}
		}
	}
	return strings.Join(words, " ")
}

func TestTargets(t *testing.T) {
	t.Parallel()
	const edges = "home: shop-1\nclusters: [{targets: tier=edge}]\n"
	const vacant = "clusters: [{context: west, labels: {tier: prod}}, {targets: tier=kiosk, labels: {site: far}}]\n"
	const waves = "waves: [{name: a, selector: tier=prod}, {name: b, selector: %s}]"
	const release = "name: s\nreleases: [{name: a, source: 'oci://registry.example/a', %s}]"
	for _, c := range []struct{ text, want string }{
		{"clusters: [{context: west}, {target: shop-2}]", "all/0: west [shop-2]"},
		{"home: shop-3\nclusters: [{targets: ring=2}]", "all/0: [shop-3] [shop-2]"},
		{"clusters: [{target: shop-2, labels: {ring: 1}}, {targets: tier=edge}]\n" +
			"waves: [{name: a, selector: ring=1}, {name: b, selector: ring=2}]", "a/0: [shop-2] [shop-1] b/0: [shop-3]"},
		{"clusters: [{target: shop-1}]\n" + fmt.Sprintf(release, `version: "${labels.ring}"`), "all/0: [shop-1]"},
		{"clusters:\n- target: shop1", `f.yaml:2: the hub has no target "shop1" that is a cluster, and on which you have a right to releases; ` +
			`did you mean "shop-1"?`},
		{"clusters: [{target: old}]", "all/0: [old]"},
		{"clusters:\n- target: shop-1\n- target: shop-1", `f.yaml:3: target "shop-1" is already listed on line 2`},
		{"clusters:\n- context: east\n- targets: tier=lab", `f.yaml:3: "east" is a target here and a context on line 2`},
		{"clusters:\n- target: east\n- pattern: e*", `f.yaml:3: "east" is a context here and a target on line 2`},
		{"clusters: [{context: west, target: east}]", "f.yaml:1: this entry has context and target"},
		{"clusters: [{targets: tier=edge}]", "f.yaml:1: the first cluster is discovered"},
		{"clusters: [{context: west}, {targets: ''}]", "f.yaml:1: targets is empty"},
		{"clusters: [{context: west}, {targets: {a: b}}]", "f.yaml:1: targets must be text"},
		{"home: a\nclusters: [{targets: tier=kiosk}]", "f.yaml:2: targets matches nothing, and the file has no other cluster"},

		{vacant + fmt.Sprintf(waves, "tier=kiosk"), "a/0: west"},
		{vacant + fmt.Sprintf(waves, "'site=far,ring=9'"), "a/0: west"},
		{vacant + fmt.Sprintf(waves, "tier=kiosq"), `f.yaml:2: wave "b" selects no cluster`},
		{vacant + fmt.Sprintf(waves, "site=near"), `f.yaml:2: wave "b" selects no cluster`},
		{vacant + fmt.Sprintf(release, "selector: tier=kiosk"), "all/0: west"},
		{vacant + fmt.Sprintf(release, "selector: tier=kiosq"), `f.yaml:3: selector "tier=kiosq" matches no cluster`},

		{edges + "waves: [{name: a, lag: 2}]", "a/2:"},
		{edges + "waves: [{name: a, lag: 50%}]", "a/1:"},
		{edges + "waves: [{name: a, lag: 10%}]", "a/0:"},
		{edges + "waves: [{name: a, lag: 0%}]", "a/0:"},
		{edges + "waves: [{name: a, lag: 0}]", "a/0:"},
		{edges + "waves: [{name: a, lag: 101%}]", "f.yaml:3: lag must be a whole percentage"},
		{edges + "waves: [{name: a, lag: -1}]", "f.yaml:3: lag must be a whole number from 0"},
		{"clusters: [{target: east}]\nwaves: [{name: a, lag: 1}]", `f.yaml:2: wave "a" has only the home, which cannot lag`},
	} {
		got := outline(t, Options{Contexts: kubeconfig, Targets: hubWithTargets}, c.text)
		whole := !strings.Contains(c.want, "yaml") && !strings.HasSuffix(c.want, ":")
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, "\n") || whole && got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.text, got, c.want)
		}
	}
}

func TestTargetsWithoutAHubOrAKubeconfig(t *testing.T) {
	t.Parallel()
	down := func(context.Context) (map[string]Target, error) { return nil, errors.New("down") }
	broken := errors.New("broken kubeconfig")
	const named, selected = "clusters: [{target: shop-1}]", "clusters: [{context: west}, {targets: ring=2}]"
	earlier, err := Options{Targets: hubWithTargets}.Parse(t.Context(), "f.yaml", []byte(selected))
	if err != nil || !earlier.Discovers {
		t.Fatalf("got %+v, %v", earlier, err)
	}
	for i, c := range []struct {
		Options
		text, want string
	}{
		{Options{Targets: down}, "clusters: [{context: west}]", "all/0: west"},
		{Options{Targets: down}, named, "f.yaml:1: cannot list the hub's targets: down"},
		{Options{Targets: down, Offline: true}, named, "all/0: [shop-1]"},
		{Options{Targets: down, Offline: true}, selected, "f.yaml:1: cannot find the targets that match: down"},
		{Options{Targets: down, Offline: true, Partial: true}, selected, "all/0: west"},
		{Options{Listed: earlier.Listed}, "clusters: [{context: west}, {targets: tier}]", "all/0: west [shop-2] [shop-3]"},
		{Options{BadKubeconfig: broken}, named, "all/0: [shop-1]"},
		{Options{BadKubeconfig: broken, Targets: hubWithTargets}, selected, "broken kubeconfig"},
		{Options{BadKubeconfig: broken, Chosen: []string{"a"}, ChosenTargets: []string{"a"}}, "name: s\nreleases: []", "all/0: [a]"},
		{Options{BadKubeconfig: broken}, "name: s\nreleases: []", "broken kubeconfig"},
	} {
		if got, _, _ := strings.Cut(outline(t, c.Options, c.text), ";"); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
