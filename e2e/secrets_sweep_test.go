package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// formatsOf asks the command line which output formats each of a release's commands takes.
func formatsOf() map[string][]string {
	root, formats := cli.Commands(), map[string][]string{}
	complete, _ := root.GetFlagCompletionFunc("output")
	all, _ := complete(root, nil, "")
	var add func(*cobra.Command)
	add = func(c *cobra.Command) {
		for _, sub := range c.Commands() {
			add(sub)
		}
		for _, format := range all {
			if !c.HasSubCommands() && root.PersistentFlags().Set("output", format) == nil && root.PersistentPreRunE(c, nil) == nil {
				name := strings.TrimPrefix(c.CommandPath(), "lockstep ")
				formats[name] = append(formats[name], format)
			}
		}
	}
	for _, c := range root.Commands() {
		if !slices.Contains([]string{"hub", "lease", "unit", "machine", "seat", "try", ""}, c.GroupID) {
			add(c)
		}
	}
	return formats
}

// sweep takes one release through its life in one format, on one cluster or on a fleet.
type sweep struct {
	fleetFixture
	format, target string
	formats        map[string][]string
	// ran has the command lines of all sweeps, and digests the namespace that showed each.
	ran, digests *sync.Map
}

// sweepTargets has the fleet of each. On one cluster it serves only to start a rollout.
var sweepTargets = map[string]string{"cluster": "clusters: [{context: east}]\n", "fleet": "clusters: [{context: east}, {context: west}]\n"}

func TestNoCommandShowsASecret(t *testing.T) {
	testenv.Long(t)
	formats, ran, digests := formatsOf(), &sync.Map{}, &sync.Map{}
	// YAML is printed from the same values as JSON, so a sample has one of them for each target.
	leftOut := testenv.Sample(map[string]string{"cluster": "json", "fleet": "yaml"}, nil)
	each := func(t *testing.T, do func(s sweep)) {
		for target, file := range sweepTargets {
			for _, format := range formats["apply"] {
				if format != leftOut[target] {
					t.Run(target+"-"+format, func(t *testing.T) { do(sweep{newFleet(t, file), format, target, formats, ran, digests}) })
				}
			}
		}
	}
	// A freeze covers whole clusters, so no other test may be running.
	each(t, func(s sweep) {
		defer s.run(0, "2", "unfreeze")
		s.run(0, "2", "freeze --reason=stocktaking")
	})
	t.Parallel()
	t.Run("life", func(t *testing.T) {
		each(t, func(s sweep) {
			s.t.Parallel()
			s.change()
			s.fail()
			s.steer()
			for _, line := range []string{"eject app", "migrate app", "uninstall app"} {
				s.run(0, "2", line)
			}
			s.follow()
		})
	})
	for target := range sweepTargets {
		for name, taken := range formats {
			for _, format := range taken {
				if _, found := ran.Load([3]string{target, name, format}); !found && format != leftOut[target] && !t.Failed() {
					defer t.Errorf("this test must run `lockstep %s -o %s` on a %s", name, format, target)
				}
			}
		}
	}
}

// start adds the target and the format to a command line.
func (s sweep) start(version, line, format string) *process {
	args := strings.Fields(strings.ReplaceAll(line, "CHART", leakyChart))
	s.ran.Store([3]string{s.target, s.commandOf(line), format}, true)
	if args[0] == "lock" {
		// Its file names the clusters.
		return s.leak(version, append(args, "-o="+format)...)
	} else if s.target == "fleet" || slices.Contains(args, "--park") {
		return s.leak(version, append(args, "-o="+format, "--fleet", s.file)...)
	}
	return s.leak(version, append(args, "-o="+format, "--context=east")...)
}

func (s sweep) commandOf(line string) string {
	args := strings.Fields(line)
	if s.formats[args[0]] == nil {
		return args[0] + " " + args[1]
	}
	return args[0]
}

// run expects the texts in the format text, whose sweep also takes the formats that have none of their own.
func (s sweep) run(status int, version, line string, texts ...string) {
	s.t.Helper()
	for _, format := range s.formats[s.commandOf(line)] {
		if format == "text" && s.format == "text" {
			s.check(line, s.start(version, line, format).exits(status, texts...))
		} else if format == s.format || s.format == "text" && !slices.Contains(s.formats["apply"], format) {
			s.check(line, s.start(version, line, format).exits(status))
		}
	}
}

var shownDigest = regexp.MustCompile(`(?i)(?:digest|hash)"?: "?([\w:]{8,})`)

func (s sweep) check(what, out string) {
	s.t.Helper()
	if found := readable(out, 2); found != "" {
		s.t.Errorf("%s shows %q:\n%s", what, found, out)
	}
	// All sweeps have the same sources. A digest that follows from those alone would confirm a guess.
	for _, match := range shownDigest.FindAllStringSubmatch(out, -1) {
		if first, _ := s.digests.LoadOrStore(match[1], s.Namespace); first != s.Namespace {
			s.t.Errorf("%s shows %s, as another release does", what, match[0])
		}
	}
}

func (s sweep) change() {
	saved := filepath.Join(s.t.TempDir(), "plan")
	s.run(0, "2", "plan app CHART --full", `data.replicas: "3"`, "data.tally: (hidden)", "data.switch: (hidden)")
	s.run(0, "2", "render app CHART --hide-secrets", `replicas: "3"`, "url: db://me:(hidden)@db")
	s.run(0, "2", "template app CHART --hide-secrets")
	s.run(0, "2", "lock --stack "+s.stackFile())
	s.run(0, "1", "install app CHART", "Log in with (hidden) and the code (hidden), on 3 pods.")
	s.run(0, "2", "plan app CHART --out "+saved, "- data.dropped: (hidden)")
	file, err := os.ReadFile(saved)
	if err != nil {
		s.t.Fatal(err)
	}
	s.check("the saved plan", string(file))
	s.run(0, "2", "apply --plan "+saved)
	same(s.t, "what the plan has applied", "db://me:set-sesame-2@db", s.Field("ConfigMap/careless", "data.url"))

	s.run(0, "2", "get values app --all", "replicas: 3", "count: (hidden)", "flag: (hidden)")
	s.run(0, "2", "get all app --revision=1", "REVISION: 1", "COMPUTED VALUES:", "name: chatty", "name: careless", "Log in")
	s.run(0, "2", "get metadata app", "CHART: leaky", "APP_VERSION: 4.2", "REVISION: 2", "STATUS: deployed")
	for _, line := range []string{"get manifest app", "get hooks app", "get notes app", "rollback app --dry-run", "uninstall app --dry-run",
		"diff app 1 2"} {
		s.run(0, "2", line)
	}
	s.run(0, "2", "test app --logs", "log: (hidden)")
}

// stackFile has the chart with its encrypted values, on the sweep's clusters.
func (s sweep) stackFile() string {
	here, err := os.Getwd()
	path := filepath.Join(s.t.TempDir(), "stack.yaml")
	text := fmt.Sprintf("%sname: all\nreleases: [{name: app, source: %q, values: [%q], set: given=set-sesame-2}]\n", sweepTargets[s.target],
		filepath.Join(here, leakyChart), filepath.Join(here, "testdata/sops.fixtures/shapes-2.yaml"))
	if err := errors.Join(err, os.WriteFile(path, []byte(text), 0o600)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s sweep) fail() {
	s.run(1, "2", "apply app CHART --set=breaks=template", "(hidden)")
	s.run(1, "2", "upgrade app CHART --set=breaks=server", `Unsupported value: "(hidden)"`)
	s.run(1, "1", "apply app CHART --set=breaks=hook", "log: (hidden)")
	s.run(1, "1", "apply app CHART --set=breaks=health", "refused db://me:(hidden)@db")
	s.storeCause("refused set-sesame-1")
	s.run(0, "2", "recover app")
	s.run(0, "2", "list")

	s.Patch("someone", "ConfigMap/careless", "data: {breaks: health, number: '86420979', added: set-sesame-2}")
	s.Patch("someone", "Secret/login", "stringData: {given: live-sesame}")
	s.run(0, "2", "drift app", "data.added: (hidden)")
	s.run(0, "2", "status app", "refused db://me:(hidden)@db")
	s.browse()
	live, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": []any{s.Get("Secret/login"), map[string]any{
		"apiVersion": "x.example/v1", "kind": "X", "metadata": map[string]any{"name": "x"},
		"status": map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "False", "message": "not live-sesame"}}}}}})
	file := filepath.Join(s.t.TempDir(), "live.json")
	if err := os.WriteFile(file, live, 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.run(0, "2", "health "+file, "not (hidden)")
	s.run(0, "2", "rollback app 1")
}

// storeCause leaves a cause in the home's record as an earlier Lockstep did, with its secrets.
func (s sweep) storeCause(cause string) {
	cluster, err := kube.Connect(s.Config)
	if err != nil {
		s.t.Fatal(err)
	}
	store := state.New(cluster.Client(), s.Namespace, "app", state.Retention{Revisions: 10})
	lock, _, err := store.Lock(s.t.Context(), state.LockOptions{Actor: "earlier", TTL: time.Minute, Patience: time.Minute})
	if err != nil {
		s.t.Fatal(err)
	}
	defer lock.Unlock()
	failed := *store.Latest()
	failed.Cause = cause
	if err := store.Save(s.t.Context(), &failed); err != nil {
		s.t.Fatal(err)
	}
}

func (s sweep) steer() {
	s.fleetFixture = s.with(sweepTargets[s.target] + "waves: [{name: prod, approval: true}]\n")
	s.run(0, "2", "apply app CHART --park", "approval")
	s.run(0, "2", "pause app")
	s.run(0, "2", "resume app --park")
	s.run(0, "2", "approve app")
	// The ledger keeps a reason as it is given, as it kept every cause under an earlier Lockstep.
	s.run(0, "2", "abort app --reason=set-sesame-2")
	s.run(0, "2", "history app")
	s.run(0, "2", "status app")
}

// follow has a commit fail with a secret in its cause, and reads all that a follower tells of it.
func (s sweep) follow() {
	f, heard := followed{stackFolder{s.fleetFixture, s.t.TempDir()}}, newReceiver(s.t)
	chart, _ := filepath.Abs(leakyChart)
	f.write("lockstep.yaml", fmt.Sprintf("%sname: all\nnamespace: %s\nreleases: [{name: app, namespace: %[2]s, source: %q, values: [%q], "+
		"set: 'given=set-sesame-2,short=kwb,piped=sesame-2,digits=75319752,nested.inner=nested-sesame,breaks=server'}]\n",
		sweepTargets[s.target], s.Namespace, chart, filepath.Join(chart, "../sops.fixtures/shapes-2.yaml")))
	f.git("init", "--quiet", "--initial-branch=main")
	f.commit("")
	f.write("url", heard.URL+"/url-sesame")
	f.write("key", "a-long-key-sesame")
	start := func(line string) *process {
		s.ran.Store([3]string{s.target, strings.Fields(line)[0], s.format}, true)
		return s.leak("2", append(strings.Fields(strings.ReplaceAll(line, "DIR", f.dir)), "-o="+s.format)...)
	}
	const follower = " file://DIR --slack-url-file=DIR/url --teams-url-file=DIR/url --notify-url-file=DIR/url --notify-secret-file=DIR/key"
	p := start("follow" + follower)
	p.await("cause")
	for _, shape := range []string{"plain_text", "AdaptiveCard", "commit."} {
		s.check("a notification", heard.await(shape).body)
	}
	// The follower tells of a commit before it has stored that.
	kubetest.Eventually(s.t, "a retry", func() bool {
		retry := start("retry --stack=DIR/lockstep.yaml")
		err := retry.Wait()
		s.check("retry", retry.Output())
		return err == nil
	})
	_ = p.Process.Signal(os.Interrupt)
	s.check("follow", p.exits(0, "Unsupported value", "(hidden)"))
	for _, flag := range []string{"--dry-run", ""} {
		s.check("bootstrap", start("bootstrap"+follower+" --image=lockstep:v1 --context=east --copy-contexts "+flag).exits(0))
	}
}

// browse reads the console's lists, and each page of the release that they lead to.
func (s sweep) browse() {
	ui := s.start("2", "ui", s.format)
	ui.await("/console/enter")
	address := regexp.MustCompile(`(http://127.0.0.1:\d+)(/console/enter[^\s"]+)`).FindStringSubmatch(ui.Output())
	jar, _ := cookiejar.New(nil)
	get := func(path string) string {
		request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, address[1]+path, nil)
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			s.t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		page, _ := io.ReadAll(response.Body)
		return html.UnescapeString(string(page))
	}
	// The pages are the same in every format.
	if s.format == "text" {
		get(address[2])
		query := "?q=" + s.Namespace
		link := regexp.MustCompile(`/console/(release|fleet)\?[^"]*` + s.Namespace + `[^"]*`)
		kubetest.Eventually(s.t, "the release's page", func() bool {
			found := link.FindString(get("/console/matrix" + query))
			return found != "" && strings.Contains(get(found), "refused db://me:(hidden)@db")
		})
		pages := []string{"/console/" + query, "/console/matrix" + query, "/console/rollouts" + query}
		for i := 0; i < len(pages); i++ {
			page := get(pages[i])
			s.check(pages[i], page)
			for _, found := range link.FindAllString(page, -1) {
				if !slices.Contains(pages, found) {
					pages = append(pages, found)
				}
			}
		}
	}
	_ = ui.Process.Signal(os.Interrupt)
	s.check("ui", ui.exits(0))
}
