package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

// previewed is a followed stack at a forge that has one pull request.
type previewed struct {
	followed
	forge *mockForge
	// asked counts the previews' requests to the clusters.
	asked *atomic.Int64
}

// newPreviewed fails the test if a preview writes to a cluster, or asks for a Secret that is not a record.
func newPreviewed(t *testing.T) previewed {
	asked, f := new(atomic.Int64), newFollowed(t)
	f = followed{f.via(func(context string, r kubetest.Request) (*http.Response, error) {
		if strings.HasSuffix(r.UserAgent(), " preview") {
			asked.Add(1)
			records := strings.Contains(r.URL.Path, "/secrets/lockstep-") ||
				strings.HasPrefix(r.URL.Query().Get("labelSelector"), "lockstep.dev/state")
			if r.Writes() || strings.Contains(r.URL.Path, "/secrets") && !records {
				t.Errorf("a preview has sent %s %s to %s", r.Method, r.URL, context)
			}
		}
		return r.Forward()
	})}
	m := newMockForge(f, "acme/platform")
	const project = "/api/v4/projects/acme%2Fplatform"
	m.on("GET /api/v4/user", func(*http.Request, forgeFields, http.Header) (int, string) {
		return http.StatusOK, `{"username": "bot"}`
	})
	m.on("POST "+project+"/statuses/{commit}", func(r *http.Request, in forgeFields, _ http.Header) (int, string) {
		return m.mark(r, in, 255)
	})
	notes := project + "/merge_requests/7/notes"
	m.hasPull(project+"/merge_requests", `{"iid": 7, "sha": %q}`, notes, "PUT "+notes, "bot")
	return previewed{f, m, asked}
}

func (f previewed) start(env ...string) follower {
	key, _ := filepath.Abs("testdata/sops.fixtures/key.txt")
	env = append(env, "LOCKSTEP_FORGE_TOKEN="+forgeToken, "SOPS_AGE_KEY_FILE="+key)
	return f.followAt(f.forge.url, "follower", "--forge=gitlab", env...)
}

// proposes makes the folder's changes the pull request, checks its status and the texts of its comment, and returns that.
func (f previewed) proposes(status string, texts ...string) (comment string) {
	f.t.Helper()
	commit := f.forge.propose(f.followed, "refs/merge-requests/7/head", "")
	return f.shows(commit, status, texts...)
}

func (f previewed) shows(commit, status string, texts ...string) (comment string) {
	f.t.Helper()
	var got string
	f.forge.comesTo("the preview of "+commit, func() bool {
		got, comment = f.forge.last(commit), strings.Join(f.forge.notes, "")
		return got != "" && !strings.Contains(got, " running ")
	})
	if !strings.HasPrefix(got, "lockstep/platform/plan "+status) || strings.Count(comment, "<!-- lockstep:") > 1 {
		f.t.Errorf("the status is %q, want %q, and one comment:\n%s", got, status, comment)
	}
	var missing []string
	for _, text := range texts {
		if !regexp.MustCompile(text).MatchString(comment) {
			missing = append(missing, text)
		}
	}
	if len(missing) > 0 {
		f.t.Errorf("the comment lacks %q:\n%s", missing, comment)
	}
	return comment
}

func (f previewed) lacks(comment string, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if strings.Contains(comment, text) || strings.Contains(comment, base64.StdEncoding.EncodeToString([]byte(text))) {
			f.t.Errorf("the comment has %q:\n%s", text, comment)
		}
	}
}

func (f previewed) copies(fixture, to string) string {
	text, err := os.ReadFile("testdata/sops.fixtures/" + fixture)
	if err != nil {
		f.t.Fatal(err)
	}
	f.write(to, string(text))
	return string(text)
}

func configMapOf(name, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: %s\n", name, data)
}

func TestFollowPreviews_KeepOneCommentUpToDate(t *testing.T) {
	f := newPreviewed(t)
	f.lists(eastAndWest, "a", "b", "c")
	first := f.commit("a=1 b=1 c=1")
	p := f.start()
	p.says("committed", first)

	f.write("README.md", "Hello.\n")
	same(t, "the comment", "", f.proposes("success Changes no member."))

	f.gives("a", versioned("a", "2"), configMapOf("loud", `{text: "@all <img src=x>\n`+"```"+`\n/close"}`))
	comment := f.proposes("success Changes 2 members.", `change +a +east, west +1 create, 1 update`, `data.v: "1" -> "2"`, "````diff")
	f.lacks(comment, "\n/close")
	head := f.git("rev-parse", "refs/merge-requests/7/head")[:7]

	// A new leader plans only when the branch moves, and then does not take the branch's change for the pull request's.
	p.logs("head=" + head)
	kubetest.Eventually(t, "the Lease to have it", func() bool {
		return strings.Contains(f.Get("Lease/lockstep-follow.platform").GetAnnotations()["lockstep.dev/previews"], head)
	})
	p.stop()
	p = f.start()
	p.logs("msg=leading")
	second := f.commit("b=2")
	p.logs("base=" + second)
	f.lacks(p.Output(), "base="+first)
	f.lacks(f.shows(head, "success Changes 2 members.", "merged into `"+second), "<code>b</code>")

	f.lists(eastAndWest, "a")
	f.proposes("success Changes 4 members, and would need an approval.", "uninstall 4 of the stack's 6 members")
	f.gives("a", configMapOf("a", `{"not a key": x}`))
	f.proposes("failed It cannot be planned", `a/objects.yaml:\d+: .*not a key`)
	f.write("README.md", "Hello again.\n")
	f.proposes("success Changes no member.", "changes no member")
	p.says("committed", second)
	f.holds("a=1 b=2 c=1", "a=1 b=2 c=1")
}

func TestFollowPreviews_TellNothingOfSecrets(t *testing.T) {
	f := newPreviewed(t)
	// The second is in the fixture of a Secret.
	const live, encrypted = "live-value-Xq93", "sops-value-two"
	f.Apply("someone", "{apiVersion: v1, kind: Secret, metadata: {name: live}, stringData: {PASSWORD: "+live+"}}")
	f.Apply("someone", configMapOf("foreign", "{KEY: foreign-value}"))
	releases := []string{"vault", "borrows", "filled, substituteFrom: [{secret: live}]",
		"chart, values: [values.yaml], valuesFrom: [{secret: live, key: PASSWORD, targetPath: live}]"}
	f.lists(eastOnly, releases...)
	secret := f.copies("secret.yaml", "vault/secret.yaml")
	f.copies("values.yaml", "values.yaml")
	f.gives("vault", versioned("vault", "1"))
	f.gives("filled", configMapOf("filled", `{v: "1", url: "db://${PASSWORD}@db"}`))
	template := configMapOf("chart", `{v: "1", a: {{ .Values.password }}, b: {{ .Values.live }}, salt: x{{ randAlphaNum 20 }} }`)
	f.givesChart("chart", template)
	borrows := func(value string) {
		f.givesChart("borrows", configMapOf("borrows", "{v: "+value+"}")+"immutable: true\n")
	}
	borrows(`{{ lookup "v1" "Secret" .Release.Namespace "live" | dig "data" "PASSWORD" "" | b64dec | quote }}`)
	p := f.start()
	p.says("committed", f.commit(""))
	decrypted := f.Field("ConfigMap/chart", "data.a")

	f.write("README.md", "Hello.\n")
	same(t, "the comment", "", f.proposes("success Changes no member."))

	// What has secrets still gets a plan, of just what has changed.
	f.write("vault/secret.yaml", strings.Replace(secret, "data:Ooa", "data:Aoa", 1))
	f.gives("filled", configMapOf("filled", `{v: "filled-2", url: "db://${PASSWORD}@db", copy: "${PASSWORD}"}`))
	f.givesChart("chart", strings.Replace(template, `"1"`, `"chart-2"`, 1)+
		configMapOf("copy", `{a: {{ .Values.password | upper }}, b: {{ .Values.live | upper }} }`))
	comment := f.proposes("success Changes 3 members.", `update Secret \S+/from-sops`, `data.token: \(hidden\)`, `"1" -> "filled-2"`,
		`"1" -> "chart-2"`, "neither decrypted nor compared")
	f.lacks(comment, "salt", "data.url", "ConfigMap "+f.Namespace+"/vault")
	f.lacks(strings.ToLower(comment), strings.ToLower(live), encrypted, strings.ToLower(decrypted))

	// A right guess gets the same answer as a wrong one, in a Secret, in a diff and in a refusal.
	guess := func(value string) string {
		f.write("vault/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: from-sops}, stringData: {token: "+value+"}}")
		f.gives("filled", configMapOf("filled", `{v: "1", url: "db://`+strings.Replace(value, encrypted, live, 1)+`@db"}`))
		borrows(strings.Replace(value, encrypted, live, 1))
		comment := f.proposes("success Changes 3 members.", "update Secret")
		plan, _, _ := strings.Cut(comment, "This is the plan of")
		return strings.NewReplacer(live, "GUESS", value, "GUESS").Replace(plan)
	}
	same(t, "the answer to a right guess", guess("wrong-value-one"), guess(encrypted))
	f.gives("vault", configMapOf("vault", `{"? `+encrypted+`": x}`))
	f.proposes("failed", `\? `+encrypted)

	// Nothing else is read of a cluster, nor of the network, and no hook or check is run.
	ran := filepath.Join(t.TempDir(), "ran")
	f.lists(eastOnly+"waves: [{name: all, soak: 1s, checks: [{name: c, command: [touch, "+ran+"]}]}]\n", append(releases, "looks",
		"refers, substituteFrom: [{configMap: foreign}]", "adopts, adopt: true")...)
	f.givesChart("looks", configMapOf("looks", `{secret: {{ lookup "v1" "Secret" .Release.Namespace "live" | toJson | quote }}, `+
		`all: {{ lookup "v1" "ConfigMap" .Release.Namespace "" | toJson | quote }}, dns: "[{{ getHostByName "localhost" }}]"}`)+
		configMapOf("hook, annotations: {helm.sh/hook: pre-install}", "{}"))
	f.gives("refers", configMapOf("refers", `{v: "${KEY}"}`))
	f.gives("adopts", configMapOf("foreign", "{KEY: mine}"))
	comment = f.proposes("success Changes 3 members.", `data.secret: "(\{\}|null)"`, `data.all: "(\{\}|null)"`, `data.dns: "\[\]"`,
		"run pre-install hook", "adopt ConfigMap")
	f.lacks(comment, live, "foreign-value")
	if _, err := os.Stat(ran); err == nil || f.Get("ConfigMap/hook") != nil || f.asked.Load() == 0 {
		t.Errorf("a check or a hook has run, or none of %d requests was seen", f.asked.Load())
	}
}

func TestFollowPreviews_StayInTheirCheckout(t *testing.T) {
	f := newPreviewed(t)
	const private, password = "private-text", "password-Zk41"
	outside := followed{stackFolder{f.fleetFixture, t.TempDir()}}
	outside.write("objects.yaml", configMapOf("outside", "{v: "+private+"}"))
	outside.write("schema.json", `{"required": ["`+private+`"]}`)
	outside.givesChart("chart", configMapOf("outside", "{v: "+private+"}"))
	outside.write("base/kustomization.yaml", "namePrefix: "+private)
	outside.git("init", "--quiet")
	outside.commit("")

	// The branch sends no credentials to known, and nothing at all to stranger.
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a stranger got %s", r.URL) }))
	defer stranger.Close()
	known := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "":
			t.Errorf("%s got credentials", r.URL)
		case r.URL.Path == "/values.yaml":
			_, _ = w.Write([]byte("v: served\n"))
		case r.URL.Path == "/moved.yaml":
			http.Redirect(w, r, stranger.URL, http.StatusFound)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="known"`)
			if strings.HasPrefix(r.URL.Path, "/v2/") {
				w.WriteHeader(http.StatusUnauthorized)
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
		}
	}))
	defer known.Close()
	host := strings.TrimPrefix(known.URL, "http://")
	login := base64.StdEncoding.EncodeToString([]byte("ada:" + password))
	outside.write("repositories.yaml", "repositories: [{name: known, url: '"+known.URL+"/stored', username: ada, password: "+password+"}]")
	outside.write("registry.json", `{"auths": {"`+host+`": {"auth": "`+login+`"}}}`)
	outside.write("gitconfig", "[http \""+known.URL+"\"]\nextraHeader = Authorization: Basic "+login+"\n")
	fill := strings.NewReplacer("OUT", outside.dir, "STRANGER", stranger.URL, "KNOWN", known.URL, "HOST", host, "SELF", f.forge.url).Replace

	lists := func(top string, releases ...string) {
		text := fmt.Sprintf("name: platform\nnamespace: %s\ndefaults: {namespace: %[1]s}\n%sreleases:\n", f.Namespace, top) +
			"- {name: chart, source: ./chart, values: ['KNOWN/values.yaml']}\n" +
			"- {name: remote, source: 'SELF', path: a, username: ada, password: '${env.TOKEN}'}\n"
		for _, keys := range releases {
			text += "- {name: " + keys + "}\n"
		}
		f.write("lockstep.yaml", fill(text))
	}
	lists(eastOnly)
	f.givesChart("chart", configMapOf("'{{ .Release.Name }}'", "{v: '{{ .Values.v }}'}"))
	first := f.commit("a=1 b=1")
	p := f.start("TOKEN="+forgeToken, "OTHER="+password, fill("HELM_REPOSITORY_CONFIG=OUT/repositories.yaml"),
		fill("HELM_REGISTRY_CONFIG=OUT/registry.json"), fill("GIT_CONFIG_GLOBAL=OUT/gitconfig"), "HELM_REPOSITORY_CACHE="+t.TempDir())
	p.says("committed", first)

	// What the branch uses is there for a pull request too. A schema that names others is not checked.
	lists(eastOnly, "again, source: 'SELF', path: b, username: ada, password: '${env.TOKEN}'",
		"schema, source: ./schema, values: ['KNOWN/values.yaml']")
	f.givesChart("schema", configMapOf("schema", "{v: '{{ .Values.v }}'}"))
	f.write("schema/values.schema.json", fill(`{"allOf": [{"$ref": "file://OUT/schema.json"}, {"$ref": "STRANGER/schema.json"}]}`))
	f.proposes("success Changes 2 members.", `data.v: "served"`, `create ConfigMap \S+/b`)

	const leaves, unknown, noLogin = "leads outside the checkout", "only public servers", "credentials only where the followed branch"
	// Each entry of releases has the start of its refusal. Those of the file itself have a line, and no name.
	refuses := func(named bool, entries ...[2]string) {
		t.Helper()
		var releases, texts []string
		for i, e := range entries {
			name, _, _ := strings.Cut(e[0], ",")
			place := fmt.Sprintf(`lockstep.yaml:%d: `, i+8)
			if named {
				place = " " + name + "@east: "
			}
			releases, texts = append(releases, e[0]), append(texts, place+".*"+e[1])
		}
		lists(eastOnly, releases...)
		f.lacks(f.proposes("failed", texts...), private, password, forgeToken)
	}
	refuses(false,
		[2]string{"source, source: OUT", leaves},
		[2]string{"missing, source: OUT/missing", leaves},
		[2]string{"up, source: ../../..", leaves},
		[2]string{"values, source: ./chart, values: [OUT/objects.yaml]", leaves},
		[2]string{"set-file, source: ./chart, setFile: [v=OUT/objects.yaml]", leaves},
		[2]string{"patches, source: ./a, patches: [OUT/objects.yaml]", leaves},
		[2]string{"rules, source: ./a, rules: [OUT/objects.yaml]", leaves},
		[2]string{"reference, source: ./a, substituteFrom: [{configMap: outside, file: OUT/objects.yaml}]", leaves})

	f.write("needy/Chart.yaml", fill("{apiVersion: v2, name: needy, version: 1.0.0, "+
		"dependencies: [{name: chart, version: 1.0.0, repository: 'file://OUT/chart'}]}"))
	f.write("generator/kustomization.yaml", fill("configMapGenerator: [{name: g, files: [OUT/objects.yaml]}]"))
	f.write("base/kustomization.yaml", fill("resources: ['STRANGER/objects.yaml']"))
	f.write("case/kustomization.yaml", fill("Resources: ['STRANGER/acme/objects.git']"))
	refuses(true,
		[2]string{"optional, source: ./chart, values: ['optional:OUT/objects.yaml']", leaves},
		[2]string{"in-chart, source: ./chart, values: ['chart://" + strings.Repeat("../", 20) + "OUT/objects.yaml']", leaves},
		[2]string{"needy, source: ./needy, dependencyUpdate: true", leaves},
		[2]string{"generator, source: ./generator, kustomize: {loadRestrictor: none}", leaves},
		[2]string{"ca, source: x, repo: 'KNOWN', caFile: OUT/objects.yaml", leaves},
		[2]string{"key, source: 'KNOWN/key.git', keyFile: OUT/gitconfig", leaves},
		[2]string{"local-git, source: 'file://OUT'", "only over HTTP"},
		[2]string{"ssh, source: 'ssh://HOST/x.git'", "only over HTTP"},
		[2]string{"git, source: 'STRANGER/x.git'", unknown},
		[2]string{"repo, source: x, repo: 'STRANGER'", unknown},
		[2]string{"moved, source: ./chart, values: ['KNOWN/moved.yaml']", unknown},
		[2]string{"base, source: ./base", unknown},
		[2]string{"case, source: ./case", ""},
		[2]string{"token-git, source: 'KNOWN/token.git', username: ada, password: '${env.TOKEN}'", noLogin},
		[2]string{"token-repo, source: x, repo: 'KNOWN/token', username: ada, password: '${env.TOKEN}'", noLogin},
		[2]string{"token-oci, source: 'oci://HOST/token:1', plainHTTP: true, username: ada, password: '${env.TOKEN}'", noLogin},
		[2]string{"stored-repo, source: x, repo: 'KNOWN/stored'", noLogin},
		[2]string{"stored-oci, source: 'oci://HOST/stored:1', plainHTTP: true", "refuses access"},
		[2]string{"stored-git, source: 'KNOWN/stored.git'", "403"})

	lists(eastOnly, "env, source: 'SELF', username: ada, password: '${env.OTHER}'")
	f.proposes("failed", "only the environment variables .* not OTHER")
	if err := os.Symlink(fill("OUT/objects.yaml"), filepath.Join(f.dir, "lockstep.lock")); err != nil {
		t.Fatal(err)
	}
	f.proposes("failed", "lockstep.lock.* is a link that leads out")
	lists(eastAndWest)
	f.proposes("failed", `only the followed branch's clusters, and not "west"`)
	lists("clusters: [{context: east}, {clusterAPI: {context: east}}]\n")
	f.proposes("failed", "no cluster may be asked here")
	f.write("lockstep.yaml", "{name: other, namespace: "+f.Namespace+", releases: [{name: a, source: ./a}]}")
	f.proposes("failed", "only of stack platform")
}
