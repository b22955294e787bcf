package stackfile

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A badFile has exactly one fault.
type badFile struct {
	text  string
	line  int
	cause string
}

const (
	oneCluster = "clusters: [{context: east}]"
	aPod       = "apiVersion: v1, kind: Pod, "
)

// The schema refuses these too.
var badShapes = []badFile{
	{"", 1, "the file is empty"},
	{"# nothing\n---\n", 1, "the file is empty"},
	{"- context: east", 1, "the file must be a mapping"},
	{"home: east", 1, `needs the key "clusters"`},
	{"cluster: [{context: east}]", 1, `unknown key "cluster" in a fleet or stack file; did you mean "clusters"?`},
	{lines(oneCluster, "colour: red"), 2, "its keys are home, requires"},
	{"clusters: []", 1, "clusters is empty"},
	{"clusters: {context: east}", 1, "clusters must be a list, not a mapping"},
	{"clusters: [east]", 1, "an entry of clusters must be a mapping, with keys such as context, not text"},
	{"clusters: [{labels: {}}]", 1, `needs the key "context"`},
	{`clusters: [{context: ""}]`, 1, "context is empty"},
	{lines(oneCluster, "home:"), 2, "home has no value"},
	{lines(oneCluster, "requires: [a/b/c]"), 2, "not a valid release name"},
	{lines(oneCluster, "waves:"), 2, "waves is empty"},
	{lines(oneCluster, "waves: [{soak: 1m}]"), 2, `needs the key "name"`},
	{lines(oneCluster, "waves: [{name: EU West}]"), 2, "cannot name a wave"},
	{withCluster("lables: {}"), 3, `did you mean "labels"?`},
	{withCluster("x-note: a"), 3, `unknown key "x-note"`},
	{withCluster("labels: [a=b]"), 3, "labels must be a mapping, not a list"},
	{withCluster("labels: {tier: [a]}"), 3, "label tier must be text, not a list"},
	{withCluster("labels: {tier: }"), 3, "label tier has no value"},
	{withCluster("values: {replicas: 2}"), 3, "values must be text, not a mapping"},
	{withWave("selecter: tier=canary"), 3, `did you mean "selector"?`},
	{withWave("selector: {tier: prod}"), 3, "write it as for kubectl"},
	{withWave("selector: tier=prod,region=eu"), 3, "quotes around a value with a comma"},
	{withWave(`selector: ""`), 3, "selector is empty"},
	{withWave("selector: '" + strings.Repeat("a,", 512) + "a'"), 3, "longer than 1024 bytes"},
	{withWave("maxparallel: 2"), 3, `did you mean "maxParallel"?`},
	{withWave("maxParallel: 0"), 3, "from 1 to 5000"},
	{withWave("maxParallel: 125%"), 3, `not "125%"`},
	{withWave(`maxParallel: "2"`), 3, "without quotes"},
	{withWave("soak: 300"), 3, `soak is "300", not a duration`},
	{withWave("soak: -5m"), 3, "not a duration"},
	{withWave("approval: maybe"), 3, "true or false"},
	{withWave("approval: "), 3, "approval has no value"},
	{withWave("preventSelfApproval: true"), 3, "add approval: true"},
	{withWave("window: []"), 3, "window is empty"},
	{withWave("window: {from: '09:00'}"), 3, `needs the key "to"`},
	{withWave("window: {from: 9am, to: '16:00'}"), 3, `from is "9am"`},
	{withWave("window: {from: '09:00', to: '25:00'}"), 3, `to is "25:00"`},
	{withCheck("name: a"), 3, "nothing to run"},
	{withCheck("htpp: {}"), 3, `did you mean "http"?`},
	{withCheck("command: [a], http: {url: 'http://a'}"), 3, "has command and http"},
	{withCheck("command: ./smoke.sh now"), 3, "command must be a list"},
	{withCheck("command: []"), 3, "command must be a list"},
	{withCheck("command: [a], failureLimit: -1"), 3, "from 0 to"},
	{withCheck("http: {status: 200}"), 3, `needs the key "url"`},
	{withCheck("http: {url: example.com}"), 3, "does not start with http"},
	{withCheck("http: {url: 'http://a', status: 20}"), 3, "from 200 to 599"},
	{withCheck("http: {url: 'http://a', headers: {Authorization:hunter2}}"), 3, "a header's name is malformed"},
	{withCheck("prometheus: {url: 'http://a', query: up}"), 3, `needs "min", "max" or both`},
	{withCheck("prometheus: {url: 'http://a', query: up, max: 1%}"), 3, "must be a number"},
	{withCheck("cel: {" + aPod + "name: a}"), 3, `needs the key "expression"`},
	{withCheck("cel: {" + aPod + "name: a, selector: b, expression: 'true'}"), 3, "not both"},

	{withCluster("pattern: e*"), 3, "has context and pattern"},
	{"clusters: [{patern: e*}]", 1, `did you mean "pattern"?`},
	{lines("home: east", "clusters: [{clusterAPI: {namespace: a}}]"), 2, `clusterAPI needs the key "context"`},
	{lines("name: s", oneCluster), 1, `a stack file needs the key "releases"`},
	{"releases: []", 1, `needs the key "name"`},
	{lines("name: s", "release: []"), 2, `did you mean "releases"?`},
	{lines("name: s", "releases:"), 2, "to uninstall them all"},
	{lines("name: Shop", "releases: []"), 1, "not a valid release name"},
	{lines("name: s", "releases: []", "requires: db"), 3, "move it to one, or to defaults"},
	{lines("name: s", "releases: []", "clusters: [{context: east, values: east.yaml}]"), 3, "give the cluster vars"},
	{lines("name: s", "releases: []", "vars: {a b: c}"), 3, "a var's name is malformed"},
	{lines("name: s", "releases: []", "defaults: {needs: a}"), 3, `unknown key "needs" in defaults`},
	{withReleases("{source: overlays}", "{name: b, needs: a}"), 4, `needs the key "name"`},
	{withRelease("valeus: []"), 3, `did you mean "values"?`},
	{withRelease("namespace: A"), 3, "not a valid namespace"},
	{withRelease("password: hunter2"), 3, "does not belong in this file"},
	{withRelease("set: {a: hunter2}"), 3, "a mapping goes in values"},
	{withRelease("set: hunter2"), 3, "set is malformed"},
	{withRelease("timeout: 0"), 3, "more than 0"},
	{withRelease("historyMax: 201"), 3, "from 1 to 200"},
	{withRelease("drift: heal"), 3, `repair, report or ignore, not "heal"`},
	{withRelease("concurrency: 257"), 3, "from 1 to 256"},
	{withRelease("verify: {}"), 3, "verify is empty"},
	{withRelease("overrides: [{version: 1}]"), 3, `an override needs the key "selector"`},
	{withRelease("overrides: [{selector: tier, namespace: b}]"), 3, `unknown key "namespace" in an override`},
}

// Only the reader can know what is wrong with these.
var badContents = []badFile{
	{lines(oneCluster, "---", oneCluster), 3, "a second document"},
	{lines(oneCluster, oneCluster), 2, `key "clusters" is repeated, first at line 1`},
	{lines("clusters:", "  - context: east", "\tlabels: {}"), 3, "indented with a tab"},
	{lines(oneCluster, "# caf\xe9"), 2, "not UTF-8"},
	{lines(oneCluster, "home: eats"), 2, `home "eats" is not among the clusters; did you mean "east"?`},
	{lines("clusters:", "  - labels: {}", "    context: wset"), 3, `context "wset" is not in the kubeconfig; did you mean "west"?`},
	{lines("clusters:", "  - context: far"), 2, "kubectl config get-contexts"},
	{lines("clusters:", "  - &a {context: east}", "  - *a"), 3, "already listed on line 2"},
	{lines(oneCluster, "x-a: &a [*a]"), 2, "the value that contains it"},
	{lines("x-a: &a {tier: []}", "clusters: [{context: east, labels: *a}, {context: west, labels: *a}]"), 1, "must be text"},
	{withCluster("<<: 5"), 3, `"<<" merges a mapping`},
	{withCluster("labels: {tier=prod}"), 3, "is not a label's key"},
	{withCluster("labels: {a: !env A}"), 3, "takes for a tag"},
	{withCluster("values: [east.yml]"), 3, `east.yml" does not exist; did you mean "east.yaml"?`},
	{withCluster("values: [overlays]"), 3, "is a folder"},
	{withCluster("source: ./nowhere/else"), 3, "starts at this file's folder"},
	{withCluster("source: overlays/wets"), 3, `did you mean "west"?`},
	{withCluster("source: charts/shop.tgz"), 3, "does not exist"},
	{withWave("selector: 'tier in prod'"), 3, "is malformed"},
	{withWave("selector: tier") + "  - {name: two}", 1, `cluster "east" is in two waves, "one" and "two"`},
	{withWave("selector: tier") + "  - {name: two, selector: gpu}", 4, `wave "two" selects no cluster`},
	{withCluster("labels: {a: b}") + "waves: [{name: one, selector: a}]", 2, `cluster "west" is in no wave`},
	{withCluster("labels: {a: b}") + lines("waves:", "- {name: one, selector: a}", "- {name: one, selector: '!a'}"), 6,
		`wave on line 5 is also named "one"`},
	{lines(oneCluster, "waves:", "- name: one", "  selector: !canary"), 4, "takes for a tag"},
	{withWave("window: {from: '09:00', to: '9:00'}"), 3, "never or always"},
	{withWave("window: {from: '09:00', to: '16:00',\n  zone: Berlin}"), 4, `zone "Berlin" is unknown`},
	{withWave("window: {from: '09:00', to: '16:00', days: [mon,\n  tues]}"), 4, `"tues" is not a day`},
	{withWave("checks: [{command: [a]}, {name: command-1, command: [b]}]"), 3, `also named "command-1"`},
	{withCheck("command: [a], interval: 0s"), 3, "more than 0"},
	{withCheck("command: [sh, -c, ! grep -q error log]"), 3, "takes for a tag"},
	{withCheck("command: [./smok.sh]"), 3, `did you mean "smoke.sh"?`},
	{withCheck("command: [a, ${context}]"), 3, "${...} needs quotes"},
	{withCheck("command: [a, '${labels.teir}']"), 3, `cluster "east" has no such label; did you mean "tier"?`},
	{withCheck("http: {url: 'http://u:hunter2@a:port/'}"), 3, "the URL is malformed"},
	{withCheck("http: {url: 'http://${contxt}/'}"), 3, `unknown variable ${contxt}; did you mean "context"?`},
	{withCheck("http: {url: 'http://a/${label.tier}'}"), 3, `did you mean "labels.tier"?`},
	{withCheck("http: {url: 'http://${labels.zone}/'}"), 3, "has no such label"},
	{withCheck("http: {url: 'http://${vars.domain}/'}"), 3, `cluster "east" has no such var`},
	{withCheck("http: {url: 'http://${vars.host}/'}") + "vars: {host: a/b}", 3, "cannot be part of a host name"},
	{withCheck("http: {url: 'http://${labels.owner}/'}"), 3, "cannot be part of a host name"},
	{withCheck("http: {url: 'http://a/?t=${env.T}'}"), 3, "only a header's value"},
	{withCheck("http: {url: 'http://a', headers: {A: 'hunter2 ${TOKEN}'}}"), 3, "unknown variable ${TOKEN}"},
	{withCheck(`http: {url: 'http://a', headers: {A: "hunter2\nb"}}`), 3, "has a line break"},
	{withCheck("http: {url: 'http://a', headers: {A: b, a: c}}"), 3, "repeats that of line 3"},
	{withCheck("http: {url: 'http://a', caFile: none.crt}"), 3, "does not exist"},
	{withCheck("prometheus: {url: 'http://a', query: '${cluster}', max: 1}"), 3, "unknown variable ${cluster}"},
	{withCheck("prometheus: {url: 'http://a', query: up, min: 2, max: 1}"), 3, "nothing could pass"},
	{withCheck("prometheus: {url: 'http://a', query: up, max: NaN}"), 3, "must be a number"},
	{withCheck("cel: {" + aPod + "expression: 'status.a >'}"), 3, "not valid CEL"},
	{withCheck("cel: {" + aPod + "expression: '1 + 1'}"), 3, "not true or false"},
	{withCheck("cel: {" + aPod + "expression: ! has(status.a)}"), 3, "takes for a tag"},
	{withCheck("cel: {" + aPod + "selector: '=', expression: 'true'}"), 3, "is malformed"},
	{withCheck("cel: {" + aPod + "name: '${release}', expression: 'true'}"), 3, "has no variables"},
	{withCheck("cel: {apiVersion: a/b/c, kind: Pod, expression: 'true'}"), 3, "apiVersion"},

	{"clusters: [{pattern: e*}]", 1, `add the key "home"`},
	{lines("home: east", "clusters: [{pattern: x*}]"), 2, `pattern "x*" matches no context`},
	{lines("home: east", "clusters: [{clusterAPI: {context: wets}}]"), 2, `did you mean "west"?`},
	{withReleases("{name: a, needs: b}", "{name: b, needs: c}", "{name: c, needs: a}"), 6, "cycle: c -> a -> b -> c;"},
	{withReleases("{name: a, needs: a}"), 4, "cycle: a -> a;"},
	{withReleases("{name: a, needs: shpo}", "{name: shop}"), 4, `not a release of this stack; did you mean "shop"?`},
	{withReleases("{name: a, needs: b}", "{name: b}", "{name: b, namespace: c}"), 4, "could be default/b or c/b"},
	{withReleases("{name: a}", "{name: a}"), 5, "already listed on line 4"},
	{withReleases("{name: a}", "{name: a, disown: true}"), 5, "one that is disowned has a single entry"},
	{withReleases("{name: a, requires: b}", "{name: b}"), 4, "name it in needs"},
	{withReleases("{name: a, source: ./overlay}"), 4, `did you mean "overlays"?`},
	{withReleases("{name: a, source: ./overlays, repo: 'https://a.example'}"), 4, "with repo, source is the name of a chart"},
	{withReleases("{name: a, source: a/b, version: '${context}'}"), 4, "no cluster is chosen"},
	{lines("name: s", "releases:", "- name: a"), 3, "has no source"},
	{lines("name: s", "releases: []", "vars: {a: '${vars.b}'}"), 3, "a var can use only"},
	{withRelease("ref: main"), 3, "is for a source that is a Git URL"},
	{withRelease("selector: tier=dev"), 3, "matches no cluster; check it against the clusters' labels, or remove the release"},
	{withRelease("overrides: [{selector: gpu}]"), 3, "or remove the override"},
	{withRelease("values: none.yaml"), 3, `none.yaml" does not exist`},
	{withRelease("setFile: a=none.txt"), 3, `none.txt" does not exist`},
	{withRelease("values: {a: '${vars.domain}'}"), 3, `cluster "west" has no such var`},
	{withRelease("values: {a: '${vars.domian}'}"), 3, `cluster "east" has no such var; did you mean "domain"?`},
	{withRelease("values: '${labels.teir}.yaml'"), 3, `cluster "east" has no such label; did you mean "tier"?`},
	{withRelease("selector: tier, values: {a: 'x${vars.hosts}'}"), 3, "as text"},
	{withRelease("selector: tier, version: '${vars.blank}'"), 3, `version is empty for cluster "east"`},
	{withRelease("values: {a: '${var.domain}'}"), 3, "did you mean ${vars.domain}?"},
	{withRelease("values: {a: '${domain}'}"), 3, "did you mean ${vars.domain}?"},
	{withRelease("values: {a: '${vars.domain:-hunter2}'}"), 3, "malformed variable"},
	{withRelease("values: {a: '${contxt}'}"), 3, "did you mean ${context}?"},
	{withRelease("values: {a: '${env.HOME}'}"), 3, "only username and password"},
	{withRelease("values: '${HOME}/a.yaml'"), 3, "unknown variable ${HOME}"},
	{withRelease("values: {a: !ref b}"), 3, "takes for a tag"},
	{withRelease("values: {a: .inf}"), 3, "infinite"},
	{withRelease("values: {password:hunter2}"), 3, "put a space after the colon"},
	{withRelease("password: '${env.TOKEN}'"), 3, "TOKEN, which is unset or empty"},
}

func TestAMistakeIsOneFaultAtItsLine(t *testing.T) {
	t.Parallel()
	for _, c := range slices.Concat(badShapes, badContents) {
		t.Run(c.cause, func(t *testing.T) {
			faults := faultsOf(t, c.text)
			if len(faults) != 1 || faults[0].Line != c.line || !strings.Contains(faults[0].Cause, c.cause) {
				t.Errorf("%s\ngot %v\nwant line %d: %s", c.text, faults, c.line, c.cause)
			}
			if strings.Contains(faults[0].Cause, "hunter2") {
				t.Errorf("a secret is shown: %v", faults)
			}
		})
	}
}

func TestAllFaultsComeAtOnceInOrder(t *testing.T) {
	t.Parallel()
	var got []int
	for _, f := range faultsOf(t, lines(
		"requires: [Database]",
		"waves:",
		"  - {name: one, selector: a, soak: soon}",
		"clusters:",
		"  - {context: east, labels: {a: b}, values: [none.yaml]}",
		"  - {context: south}",
		"home: north",
	)) {
		got = append(got, f.Line)
	}
	if diff := cmp.Diff([]int{1, 3, 5, 6, 6, 7}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFileThatCannotBeRead(t *testing.T) {
	t.Parallel()
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "none.yaml")} {
		if _, err := Read(path, nil); err == nil || !strings.HasPrefix(err.Error(), path+": the file cannot be read") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
