package git

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/crypto/ssh"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sourcetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
	"github.com/lockstep-fleet/lockstep/release"
)

type repository struct {
	t   *testing.T
	dir string
}

func newRepository(t *testing.T, flags ...string) repository {
	r := repository{t, t.TempDir()}
	r.git("", append([]string{"init", "--bare", "--template=", "--initial-branch=main"}, flags...)...)
	return r
}

func (r repository) git(input string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Env = r.dir, strings.NewReader(input), append(environment(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commits adds some to a ref, after parent if there is one. The changes are in the words of git fast-import.
func (r repository) commits(n int, ref, parent string, changes ...string) string {
	r.t.Helper()
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "commit %s\ncommitter Ada <ada@example.com> 1700000000 +0000\ndata <<.\nchange\n.\n", ref)
		if i == 0 && parent != "" {
			script.WriteString("from " + parent + "\n")
		}
		script.WriteString(strings.Join(changes, ""))
	}
	r.git(script.String(), "fast-import", "--quiet", "--force")
	return r.git("", "rev-parse", ref)
}

func (r repository) commit(parent string, changes ...string) string {
	r.t.Helper()
	return r.commits(1, "refs/heads/main", parent, changes...)
}

func put(mode, name, text string) string {
	return fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", mode, name, len(text), text)
}

func file(name, text string) string { return put("100644", name, text) }

func submodule(url, commit string) string {
	return file(".gitmodules", "[submodule \"s\"]\npath = s\nurl = "+url+"\n") + "M 160000 " + commit + " s\n"
}

func (r repository) mirror() *Mirror {
	return &Mirror{Address: Address{URL: "file://" + r.dir, Ref: "main"}, Dir: r.t.TempDir()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// checkOut returns the files of the head, or why there are none.
func checkOut(t *testing.T, m *Mirror, dir string) string {
	head, err := m.Head(t.Context())
	if err == nil {
		err = m.Checkout(t.Context(), head.ID, dir)
	}
	if outage.Is(err) {
		return "outage: " + err.Error()
	} else if err != nil {
		return "verdict: " + err.Error()
	}
	return filesIn(dir)
}

func filesIn(dir string) string {
	var files []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, _ error) error {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil && e.Name() != ".gitmodules" {
			files = append(files, name+"="+string(text))
		}
		return nil
	})
	return strings.Join(files, " ")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func has(t *testing.T, got string, texts ...string) {
	t.Helper()
	if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) {
		t.Errorf("got %q, want %q in it", got, texts)
	}
}

func write(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckout_WritesWhatDiffersAndLeavesNothingElse(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r, dir := newRepository(t, "--object-format="+format), t.TempDir()
		first := r.commit("", file(".gitattributes", "* ident"), file("kept", "$Id$"), file("old/x", "1"), file("edited", "1"),
			file("run", "1"), put(modeLink, "link", "old/x"))
		m := r.mirror()
		equal(t, checkOut(t, m, dir), ".gitattributes=* ident edited=1 kept=$Id$ link=1 old/x=1 run=1")
		kept := must(os.Stat(filepath.Join(dir, "kept")))

		write(t, filepath.Join(dir, "edited"), "2")
		write(t, filepath.Join(dir, "untracked"), "2")
		r.commit(first, "D .gitattributes\nD link\n", file("old", "2"), file("link/y", "2"), put(modeProgram, "run", "1"))
		equal(t, checkOut(t, m, dir), "edited=1 kept=$Id$ link/y=2 old=2 run=1")
		equal(t, must(os.Stat(filepath.Join(dir, "kept"))).ModTime(), kept.ModTime())
		equal(t, must(os.Stat(filepath.Join(dir, "run"))).Mode(), 0o700)
	}
}

func TestCheckout_RefusesBadTrees(t *testing.T) {
	r, dir := newRepository(t), t.TempDir()
	m := r.mirror()
	for change, want := range map[string]string{
		put(modeLink, "a/link", "../../x"):                 "leads out of the repository",
		put(modeLink, "link", "/x"):                        "leads out of the repository",
		"M 160000 " + strings.Repeat("1", 40) + " s\n":     "no URL for it",
		submodule("other::x.git", strings.Repeat("1", 40)): "not that of a repository",
		submodule(r.dir, strings.Repeat("1", 40)):          "not our ref",
	} {
		r.commit("", change)
		has(t, checkOut(t, m, dir), "verdict", want)
	}
	// A tree has each name, and a size, for the price of one object.
	tree := func(n int, entry string) string {
		var lines strings.Builder
		for i := range n {
			fmt.Fprintf(&lines, "%s\t%d\n", entry, i)
		}
		return r.git(lines.String(), "mktree")
	}
	blob := func(size int) string {
		return "100644 blob " + r.git(strings.Repeat("x", size), "hash-object", "-w", "--stdin")
	}
	for tree, want := range map[string]string{
		tree(257, blob(1<<20)):                        "passes the limit",
		tree(101, "040000 tree "+tree(1000, blob(1))): "passes the limit",
		r.git(blob(1)+"\t.GIT\n", "mktree"):           "cannot have",
		r.git("120000"+blob(1)[6:]+"\ta\n040000 tree "+tree(1, blob(1))+"\ta\n", "mktree"): "two entries of one name",
	} {
		r.git("", "update-ref", "refs/heads/main", r.git("large", "commit-tree", tree))
		has(t, checkOut(t, m, dir), "verdict", want)
	}
	r.commit("", file("a", "1"))
	equal(t, checkOut(t, m, dir), "a=1")
}

func TestHead_HasAShortPlainAuthorAndSubject(t *testing.T) {
	r := newRepository(t)
	message := "a\x1b[2J\tb\u202e" + strings.Repeat("é", 5000)
	id := r.git(message, "-c", "user.name=A\x07"+strings.Repeat("a", 200), "commit-tree", r.git("", "mktree"))
	r.git("", "update-ref", "refs/heads/main", id)
	equal(t, must(r.mirror().Head(t.Context())), release.Commit{
		ID: id, Ref: "main", Author: "A" + strings.Repeat("a", 98) + "…", Subject: "a[2J b" + strings.Repeat("é", 193) + "…"})
}

func TestMirror_KeepsLittleHistoryAndFetchesMoreOnDemand(t *testing.T) {
	r, dir, ctx := newRepository(t), t.TempDir(), t.Context()
	old := r.commits(2, "refs/heads/main", "", file("a", "old"))
	live := r.commit(old, file("a", "live"))
	m := r.mirror()
	equal(t, checkOut(t, m, dir), "a=live")

	tip := r.commit(old, file("a", "new"))
	for range testenv.Sample(idlePacks, 500) {
		tip = r.commits(5, "refs/heads/main", tip)
		must(m.Head(ctx))
	}
	m.history.packs = idlePacks
	head := must(m.Head(ctx))
	equal(t, len(must(filepath.Glob(filepath.Join(m.local().dir, "objects/pack/*.pack")))), 1)
	objects := must(m.local().run(ctx, nil, "cat-file", "--batch-all-objects", "--batch-check"))
	if bytes.Count(objects, []byte("commit")) > 70 {
		t.Errorf("the mirror has too much history:\n%s", objects)
	}
	r.git("", "gc", "--quiet", "--prune=now")
	equal(t, m.Checkout(ctx, live, dir), nil)

	m = r.mirror()
	must(m.Head(ctx))
	equal(t, must(m.Follows(ctx, head, release.Commit{ID: old})), true)
	equal(t, must(m.Follows(ctx, head, release.Commit{ID: live})), false)

	m = r.mirror()
	must(m.Head(ctx))
	equal(t, m.Checkout(ctx, old, dir), nil)
	equal(t, filesIn(dir), "a=old")
}

func TestCheckoutPull_MergesAcrossTheEndOfTheHistory(t *testing.T) {
	r, dir := newRepository(t), t.TempDir()
	fork := r.commit("", file("a", "1"), file("b", "1"))
	base := r.commits(2*firstDepth, "refs/heads/main", fork, file("a", "2"))
	m := r.mirror()
	must(m.Head(t.Context()))
	for _, c := range []struct {
		parent, change, files string
		conflicts             bool
	}{{fork, file("b", "3"), "a=2 b=3", false}, {fork, file("a", "3"), "a=3 b=1", true}, {base, file("a", "4"), "a=4 b=1", false}} {
		head := r.commits(1, "refs/pull/1/head", c.parent, c.change)
		equal(t, must(m.CheckoutPull(t.Context(), "refs/pull/1/head", base, dir)), Pull{head, c.conflicts})
		equal(t, filesIn(dir), c.files)
	}
}

func TestSubmodules_GetCredentialsOnlyOnTheRepositorysServer(t *testing.T) {
	top, middle, leaf, dir := newRepository(t), newRepository(t), newRepository(t), t.TempDir()
	backend := sourcetest.GitOverHTTP(t, filepath.Dir(top.dir))
	var locked, leaked atomic.Bool
	serve := func(own bool) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, token, _ := r.BasicAuth()
			leaked.CompareAndSwap(false, !own && token != "")
			if (own || locked.Load()) && token != "token" {
				w.Header().Set("WWW-Authenticate", "Basic")
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			backend.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		return server.URL + "/"
	}
	own, other, relative := serve(true), serve(false), "../"+filepath.Base(middle.dir)
	inner := middle.commit("", file("m", "1"), submodule(other+filepath.Base(leaf.dir), leaf.commit("", file("l", "1"))))
	base := top.commit("", submodule(relative, inner))
	m := top.mirror()
	m.Address.URL = own + filepath.Base(top.dir)
	m.Credentials = func(context.Context) (string, string, error) { return "ann", "token", nil }
	locked.Store(true)
	has(t, checkOut(t, m, dir), "outage", `submodule "s/s"`)
	equal(t, leaked.Load(), false)
	locked.Store(false)
	equal(t, checkOut(t, m, dir), "s/m=1 s/s/l=1")

	top.commits(1, "refs/pull/1/head", base, submodule(relative, middle.commit(inner, file("m", "2"))))
	must(m.CheckoutPull(t.Context(), "refs/pull/1/head", base, dir))
	equal(t, filesIn(dir), "s/m=2 s/s/l=1")
	top.commits(1, "refs/pull/1/head", base, submodule("../"+filepath.Base(leaf.dir), inner))
	_, err := m.CheckoutPull(t.Context(), "refs/pull/1/head", base, dir)
	has(t, fmt.Sprint(err), "a pull request cannot fetch it")

	top.commit("", file("t", "1"), submodule(other+"gone\nupdate = none", inner))
	equal(t, checkOut(t, m, dir), "t=1")
	nested := top.commit("", file("t", "1"))
	for range maxNesting + 1 {
		nested = top.commit(nested, submodule("./", nested))
	}
	has(t, checkOut(t, m, dir), "verdict", "within one another")
}

func TestCheckout_TakesOnlyWhatAnAllowedKeyHasSigned(t *testing.T) {
	testenv.Program(t, "ssh-keygen")
	r, dir, keys := newRepository(t), t.TempDir(), t.TempDir()
	m := r.mirror()
	allowed, private := sourcetest.SSHKey(t)
	_, stranger := sourcetest.SSHKey(t)
	pgp := must(openpgp.NewEntity("Ada", "", "ada@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	var keyring bytes.Buffer
	equal(t, pgp.Serialize(&keyring), nil)
	m.Signers = Signers{write(t, filepath.Join(keys, "signers"), "ada@example.com "+string(ssh.MarshalAuthorizedKey(allowed.PublicKey()))),
		write(t, filepath.Join(keys, "keyring"), keyring.String())}
	equal(t, m.Check(), nil)

	unsigned := r.commit("", file("a", "1"))
	has(t, checkOut(t, m, dir), "verdict", "is not signed;")
	equal(t, filesIn(dir), "")
	push := func(ref, id string) string {
		r.git("", "update-ref", ref, id)
		return checkOut(t, m, dir)
	}
	bySSH := func(key string) string {
		return r.git("signed", "-c", "gpg.format=ssh", "commit-tree", "-S"+write(t, filepath.Join(keys, "key"), key), unsigned+"^{tree}")
	}
	has(t, push("refs/heads/main", bySSH(stranger)), "verdict", "not signed by an allowed key")
	equal(t, push("refs/heads/main", bySSH(private)), "a=1")

	sign := func(payload string) string {
		var signature strings.Builder
		equal(t, openpgp.ArmoredDetachSign(&signature, pgp, strings.NewReader(payload), nil), nil)
		return signature.String()
	}
	store := func(kind, raw string) string { return r.git(raw, "hash-object", "-w", "-t", kind, "--stdin") }
	raw := r.git("", "cat-file", "commit", unsigned) + "\n"
	raw = strings.Replace(raw, "\n\n", "\ngpgsig "+strings.ReplaceAll(sign(raw), "\n", "\n ")+"\n\n", 1)
	equal(t, push("refs/heads/main", store("commit", raw)), "a=1")
	has(t, push("refs/heads/main", store("commit", raw+"more\n")), "verdict", "not signed by an allowed key")

	m.Tags = must(semver.NewConstraint("*"))
	raw = "object " + unsigned + "\ntype commit\ntag v1.0.0\ntagger Ada <ada@example.com> 1700000000 +0000\n\nrelease\n"
	tag := store("tag", raw+sign(raw)+"\n")
	equal(t, push("refs/tags/v1.0.0", tag), "a=1")
	has(t, push("refs/tags/v9.0.0", tag), "verdict", "under another name")
}

func TestCheck_NamesTheFileThatIsWrong(t *testing.T) {
	wrong := write(t, filepath.Join(t.TempDir(), "wrong"), "# keys\nsecret words\n")
	m := Mirror{SSH: SSH{wrong, wrong + "-missing"}, Signers: Signers{wrong, wrong}, Address: Address{Access: Access{CAFile: wrong}}}
	got := fmt.Sprint(m.Check())
	has(t, got, "no SSH private key", "wrong-missing", "no certificate", "wrong:2: this is not an allowed signer", "not a PGP keyring")
	equal(t, strings.Contains(got, "secret words"), false)
}

func TestSubmoduleURL_StaysOnItsParentsServer(t *testing.T) {
	for parent, want := range map[string]string{
		"https://git.example.com/acme/top.git/": "https://git.example.com/acme/lib.git",
		"ssh://git@git.example.com:2222/top":    "ssh://git@git.example.com:2222/lib.git",
		"git@git.example.com:acme/top.git":      "git@git.example.com:acme/lib.git",
	} {
		equal(t, must(submoduleURL(parent, "../lib.git")), want)
		equal(t, serverOf(must(submoduleURL(parent, "../../../../example.org/lib.git"))), serverOf(parent))
	}
}
