package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// These start a stack file. In westLast, west is a wave of its own.
const (
	eastOnly    = "clusters: [{context: east}]\n"
	eastAndWest = "clusters: [{context: east, labels: {tier: canary}}, {context: west, labels: {tier: prod}}]\n"
	westLast    = eastAndWest + "waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod}]\n"
)

// stackFolder has the file of the stack "platform", and a source for each release. The ledger and the
// releases are in the fixture's namespace.
type stackFolder struct {
	fleetFixture
	dir string
}

func newStackFolder(t *testing.T) stackFolder {
	t.Parallel()
	return stackFolder{newFleet(t, threeClusters), t.TempDir()}
}

func (s stackFolder) write(name, text string) {
	file := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// lists writes the stack's file, with its releases from line 5. Each is a name, which is also its source's, and any more keys.
func (s stackFolder) lists(top string, entries ...string) {
	text := fmt.Sprintf("name: platform\nnamespace: %s\ndefaults: {namespace: %[1]s, grace: 1s}\nreleases:\n", s.Namespace)
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, ",")
		text += fmt.Sprintf("  - {source: ./%s, name: %s}\n", name, entry)
	}
	s.write("lockstep.yaml", text+top)
}

// gives writes a release's source.
func (s stackFolder) gives(name string, manifests ...string) {
	s.write(name+"/objects.yaml", strings.Join(manifests, ""))
}

// givesChart makes a release's source a chart of one template.
func (s stackFolder) givesChart(name, template string) {
	s.write(name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
	s.write(name+"/templates/objects.yaml", template)
}

// versioned is a ConfigMap that fails at the version "bad", and at one that its cluster refuses.
func versioned(name, version string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
  annotations: {lockstep.dev/failed-when: "self.data.v == 'bad' || has(self.data.refuses) && self.data.refuses == self.data.v"}
data: {v: "%s"}
`, name, version)
}

// sets takes such as "a=1 b=2", and gives each release just a ConfigMap of its name at that version.
func (s stackFolder) sets(versions string) {
	for pair := range strings.FieldsSeq(versions) {
		name, version, _ := strings.Cut(pair, "=")
		s.gives(name, versioned(name, version))
	}
}

// refuses makes a ConfigMap unhealthy at a version, which is no drift.
func (s stackFolder) refuses(context, name, version string) {
	s.in[context].Patch("someone", "ConfigMap/"+name, fmt.Sprintf("data: {refuses: %q}", version))
}

// holds checks the versioned ConfigMaps of east, west and north, as far as they are given.
func (s stackFolder) holds(want ...string) {
	s.t.Helper()
	for i := range want {
		same(s.t, "the versions in "+contexts[i], want[i], s.versionsIn(contexts[i]))
	}
}

func (s stackFolder) versionsIn(context string) string {
	var versions []string
	for _, u := range s.in[context].List("ConfigMap") {
		if data, _ := u.Object["data"].(map[string]any); data["v"] != nil {
			versions = append(versions, fmt.Sprint(u.GetName(), "=", data["v"]))
		}
	}
	return strings.Join(versions, " ")
}

// does starts a command line in the folder.
func (s stackFolder) does(line string) *process {
	p := fixture{&kubetest.Cluster{}, s.t, s.kubeconfig}.command("", "lockstep", strings.Fields(line)...)
	p.Dir, p.Env = s.dir, append(p.Env, "LOCKSTEP_PLAN_KEY="+strings.Repeat("k", 64))
	return p.start()
}

// alone starts a command line on one release in one cluster.
func (s stackFolder) alone(context, line string) *process {
	return s.does(line + " --context " + context + " -n " + s.Namespace)
}

func (s stackFolder) via(hook func(context string, r kubetest.Request) (*http.Response, error)) stackFolder {
	return stackFolder{s.through(hook), s.dir}
}

// sparing fails the test at any write whose path or body has one of the names, or at any write at all.
func (s stackFolder) sparing(names ...string) stackFolder {
	return s.via(func(context string, r kubetest.Request) (*http.Response, error) {
		named := func(name string) bool { return strings.Contains(r.URL.Path+string(r.Sent()), name) }
		if r.Writes() && !strings.Contains(r.URL.Path, "lockstep-stack.") && slices.ContainsFunc(names, named) || r.Writes() && names == nil {
			s.t.Errorf("%s got %s %s", context, r.Method, r.URL)
		}
		return r.Forward()
	})
}

// inOrder runs a command line, and checks the order in which it writes to the ConfigMaps of east and west.
func (s stackFolder) inOrder(line string, status int, east, west string) {
	s.t.Helper()
	var mu sync.Mutex
	written := map[string][]string{}
	s.via(func(context string, r kubetest.Request) (*http.Response, error) {
		if r.Writes() && strings.Contains(r.URL.Path, "/configmaps/") {
			mu.Lock()
			written[context] = slices.Compact(append(written[context], path.Base(r.URL.Path)))
			mu.Unlock()
		}
		return r.Forward()
	}).does(line).exits(status)
	mu.Lock()
	defer mu.Unlock()
	same(s.t, "the writes of "+line, east+" | "+west, strings.Join(written["east"], " ")+" | "+strings.Join(written["west"], " "))
}

func (s stackFolder) homeClient() *client.Client {
	c, err := client.New(s.Config)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s stackFolder) home() *state.StackHome {
	return state.NewStackHome(s.homeClient(), s.Namespace, "platform")
}

func (s stackFolder) ledger() *releases.Ledger {
	ledger, err := s.home().Load(s.t.Context(), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return ledger
}

// decided checks the status of each of the stack's revisions, and that nothing is owed.
func (s stackFolder) decided(want string) {
	s.t.Helper()
	var got []string
	ledger := s.ledger()
	for _, r := range ledger.Revisions {
		got = append(got, string(r.Status))
	}
	same(s.t, "the stack's revisions, and its debts", want+" []", fmt.Sprint(strings.Join(got, " "), " ", ledger.Debts()))
}

// revisions checks how many a release's own history has in east.
func (s stackFolder) revisions(name string, want int) {
	s.t.Helper()
	history := s.alone("east", "history "+name+" -o json").exits(0)
	if got := strings.Count(history, `"startedAt"`); got != want {
		s.t.Fatalf("%s has %d revisions, want %d:\n%s", name, got, want, history)
	}
}

func TestStack_ChangesInOrderAndUndoesInReverse(t *testing.T) {
	s := newStackFolder(t)
	s.lists(westLast, "c, needs: [b]", "b, needs: [a]", "a")
	s.sets("a=1 b=1 c=1")
	s.inOrder("apply", 0, "a b c", "a b c")
	s.holds("a=1 b=1 c=1", "a=1 b=1 c=1", "")

	s.refuses("west", "c", "2")
	before := s.snapshots()
	s.sets("a=2 b=2 c=2")
	s.inOrder("apply", 1, "a b c b a", "a b c b a")
	same(t, "objects", before, s.snapshots())

	for _, name := range []string{"a", "b", "c"} {
		s.gives(name, versioned("new-"+name, "3"))
	}
	s.inOrder("apply", 0, "new-a new-b new-c c b a", "new-a new-b new-c c b a")
	s.inOrder("rollback --yes", 0, "a b c new-c new-b new-a", "a b c new-c new-b new-a")
	s.holds("a=1 b=1 c=1", "a=1 b=1 c=1")
	s.inOrder("uninstall --yes", 0, "c b a", "c b a")
	s.holds("", "")
	s.decided("committed aborted committed committed committed")
	s.sparing().does("uninstall --yes").exits(1, "platform")
	s.does("apply").exits(0)
	s.holds("new-a=3 new-b=3 new-c=3", "new-a=3 new-b=3 new-c=3")
}

func TestStack_LeavesQuietMembersAlone(t *testing.T) {
	s := newStackFolder(t)
	// From four members on, a cluster's are read together.
	s.lists(eastAndWest, "below", "busy, needs: [below]", "above, needs: [busy]", "aside")
	s.sets("below=1 busy=1 above=1 aside=1")
	s.does("apply").exits(0)
	for _, line := range []string{"apply", "plan --exit-code", "drift --exit-code", "status --exit-code", "recover"} {
		s.sparing().does(line).exits(0)
	}
	s.sets("busy=2")
	s.sparing().does("plan --exit-code").exits(2, "busy")
	s.sparing("below", "above", "aside").does("apply").exits(0)
	s.sparing("below", "above", "aside").does("rollback").exits(0)
	s.holds("above=1 aside=1 below=1 busy=1", "above=1 aside=1 below=1 busy=1")
	s.revisions("above", 1)
	s.revisions("busy", 3)
	s.alone("west", "status busy --exit-code").exits(0)

	// Drift is a change to its own member only.
	s.sets("busy=1")
	s.in["west"].Delete("ConfigMap/aside")
	s.does("drift --exit-code").exits(2, "aside")
	s.sparing("below", "above", "busy").does("apply").exits(0)
	s.revisions("aside", 1)
	s.holds("above=1 aside=1 below=1 busy=1", "above=1 aside=1 below=1 busy=1")
}

func TestStack_WhoseHealthCounts(t *testing.T) {
	s := newStackFolder(t)
	s.lists(eastOnly, "db", "api, needs: [db]", "web, needs: [api]", "docs")
	s.sets("db=1 api=1 web=1 docs=1")
	s.does("apply").exits(0)

	s.sets("db=2")
	s.via(func(context string, r kubetest.Request) (*http.Response, error) {
		if r.WritesTo("/configmaps/db") {
			s.refuses(context, "web", "1")
		}
		return r.Forward()
	}).does("apply").exits(1, "web", "lost its health")
	s.holds("api=1 db=1 docs=1 web=1")
	// It is broken already, so it no longer stands in the way.
	s.does("apply").exits(0)

	s.refuses("east", "api", "1")
	s.sets("docs=2")
	s.does("apply").exits(0)
	s.sets("web=2")
	s.does("apply").exits(1, "api", "not healthy")
	s.holds("api=1 db=2 docs=2 web=1")
	s.sets("api=2")
	s.does("apply").exits(0)
	s.holds("api=2 db=2 docs=2 web=2")

	s.alone("east", "uninstall db").exits(0)
	s.sets("api=3")
	s.does("apply --only api").exits(1, "db", "not installed")
}

func TestStack_BadInputIsRefusedBeforeAnyWrite(t *testing.T) {
	s := newStackFolder(t).sparing()
	s.sets("a=1 b=1")
	s.gives("twin", versioned("a", "2"))
	s.gives("invalid", kubetest.Service("web", 70000))
	s.gives("empty", "")
	for second, says := range map[string][]string{
		"twin":                         {"lockstep.yaml:6", "a and twin", "ConfigMap", "objects.yaml:2"},
		"invalid":                      {"invalid", "70000"},
		"empty":                        {"empty", "no objects"},
		"missing":                      {"lockstep.yaml:6", "missing"},
		"b, needs: [b]":                {"lockstep.yaml:6"},
		"b, needs: [nobody]":           {"lockstep.yaml:6", "nobody"},
		"b, colour: red":               {"lockstep.yaml:6", "colour"},
		"b, selector: tier=none":       {"lockstep.yaml:6", "tier=none"},
		"b, namespace: '${vars.what}'": {"lockstep.yaml:6", "vars.what"},
		"b, requires: [outsider]":      {"outsider"},
	} {
		s.lists(eastAndWest, "a", second)
		s.does("apply").exits(1, says...)
	}
	s.lists(eastAndWest, "a", "b, needs: [a]")
	s.does("apply --only c").exits(1, `has no release "c"`)
	s.does("apply --only b").exits(1, "b needs a")
	s.does("rollback").exits(1, "platform")
}
