package flux

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// A tree has the files of a Git repository or an OCI artifact.
type tree struct {
	// dir is empty if they could not be fetched.
	dir string
	// remote has the options that lead to it. It is nil for the repository at hand.
	remote importer.Options
	// hides reports a file, from the top, that Flux would not see.
	hides      func(file string) bool
	isArtifact bool
}

// locate sets the options for a folder of the tree.
func (t *tree) locate(options importer.Options, dir string) {
	if t.remote == nil {
		options["source"] = importer.Path(filepath.Join(t.dir, dir))
		return
	}
	maps.Copy(options, t.remote)
	if dir != "." {
		options["path"] = dir
	}
}

func isBootstrap(s id) bool { return s.name == bootstrapName && s.kind != "ExternalArtifact" }

func (c *cluster) knowsSource(s id) bool {
	known := func(s id) bool { return isBootstrap(s) || c.objects[s] != nil }
	if g := c.artifacts[s]; g != nil {
		return !slices.ContainsFunc(slices.Collect(maps.Values(g.sources)), func(s id) bool { return !known(s) })
	}
	return known(s)
}

// folderOf returns where a path of a source is. The tree is nil if the user has been refused.
func (c *cluster) folderOf(ctx context.Context, user *object, s id, name string) (*tree, string) {
	// As in Flux, no path leads above the top.
	name = path.Join(".", path.Join("/", name))
	if c.artifacts[s] == nil {
		return c.treeOf(ctx, s, user, name), name
	}
	grafts := c.graftsOf(ctx, c.artifacts[s])
	if grafts == nil {
		return nil, ""
	}
	t, dir, ok := enter(grafts, name)
	if !ok {
		c.Refuse(user.origin(), "its path in the artifact is not a copy of one folder of the repository %q; "+
			"name the top of the right repository, or refer to a kustomization that joins the folders", c.Repo)
	}
	return t, dir
}

// treeOf fetches a source, unless it is the repository at hand. The hint is a folder that the user wants of it.
func (c *cluster) treeOf(ctx context.Context, s id, user *object, hint string) *tree {
	if t, known := c.trees[s]; known {
		return t
	}
	o, t := c.objects[s], &tree{dir: c.Repo}
	var spec sourceSpec
	isRoot := user == c.kustomizations[0].object
	fits := hint != "." && isDir(filepath.Join(c.Repo, hint))
	switch {
	case o != nil && (s.kind == "GitRepository" || s.kind == "OCIRepository") && !c.decode(o, &spec):
		t = nil
	case len(spec.Include) > 0:
		c.Refuse(o.origin(), "include joins repositories; name the other as a remote base in a kustomization")
		t = nil
	case isRoot, isBootstrap(s), o != nil && c.isOwn(spec):
	case s.kind != "GitRepository" && s.kind != "OCIRepository":
		c.Refuse(user.origin(), "a stack cannot read %s; put its files in Git or an OCI registry", s)
		return nil
	case o == nil && !fits && hint != "":
		c.Refuse(user.origin(), "%s is not among what the cluster's folder leads to; add its manifest there", s)
		return nil
	case o == nil, fits && hint != "" && len(c.ownURLs) == 0 && user.holder == c.kustomizations[0] && spec.Ref.Tag+spec.Ref.SemVer == "":
		c.Leave(user.origin(), "%s is taken to be the repository at hand, which has its path", s)
	default:
		t = c.fetch(ctx, o, spec)
	}
	if t != nil {
		var patterns []pattern
		if t.dir != "" {
			patterns = c.patternsOf(t.dir, spec.Ignore)
		}
		t.hides = func(file string) bool { return ignores(patterns, file) }
	}
	// The first Kustomization is built before its source's manifest is seen.
	if o != nil || !isBootstrap(s) {
		c.trees[s] = t
	}
	return t
}

var (
	remoteURL  = regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`)
	urlAffixes = regexp.MustCompile(`^(\w+://)?([^/@]+@)?|(\.git)?/?$`)
	portOrPath = regexp.MustCompile(`:(\d+/)?`)
)

// bare is the same for a repository's addresses over HTTPS and SSH.
func bare(url string) string {
	return strings.ToLower(portOrPath.ReplaceAllString(urlAffixes.ReplaceAllString(url, ""), "/"))
}

func remotesOf(repo string) (urls []string) {
	config, _ := wholefile.Read(filepath.Join(repo, ".git", "config"), maxIgnoreSize)
	for _, match := range remoteURL.FindAllSubmatch(config, -1) {
		urls = append(urls, bare(string(match[1])))
	}
	return urls
}

// isOwn reports a second source for the branch that the cluster is synced from.
func (c *cluster) isOwn(spec sourceSpec) bool {
	root := c.kustomizations[0]
	var own sourceSpec
	if o := c.objects[root.target(root.spec.SourceRef)]; o != nil && decodeSpec(o.JSON, &own) == nil {
		return bare(spec.URL) == bare(own.URL) && gitRef(spec) == gitRef(own)
	}
	return slices.Contains(c.ownURLs, bare(spec.URL)) && (gitRef(spec) == "main" || gitRef(spec) == "master")
}

// gitRef has Flux's precedence, and its default.
func gitRef(spec sourceSpec) string {
	r := spec.Ref
	return cmp.Or(r.Commit, strings.TrimPrefix(r.Name, "refs/heads/"), r.SemVer, r.Tag, r.Branch, "master")
}

func (c *cluster) fetch(ctx context.Context, o *object, spec sourceSpec) *tree {
	t := &tree{remote: c.remoteOptions(ctx, o, spec)}
	if t.remote == nil {
		return nil
	}
	text := func(key string) string { s, _ := t.remote[key].(string); return s }
	err := errOffline
	if !c.Offline && !c.deferred.occursIn(text("source")+text("version")+text("ref")) {
		t.dir, err = c.loader.Checkout(ctx, source.Spec{
			Ref: chart.Ref{Location: text("source"), Version: text("version"), PlainHTTP: spec.Insecure},
			Git: source.GitPlace{Ref: text("ref")},
		})
	}
	if err != nil {
		c.Leave(o.origin(), unfetched)
	}
	return t
}

const unfetched = "what it leads to was not fetched, so Flux's resources, annotations and ignored files in there are not looked at"

var errOffline = errors.New("nothing is fetched")

// remoteOptions returns those for a GitRepository or an OCIRepository, or nil if it is refused.
func (c *cluster) remoteOptions(ctx context.Context, o *object, spec sourceSpec) importer.Options {
	options, r := c.accessOptions(o, spec), spec.Ref
	if o.Kind == "OCIRepository" {
		if r.SemverFilter != "" && r.Digest == "" {
			c.Refuse(o.origin(), "a version range cannot have a semverFilter; name a tag, or a range without one")
			return nil
		}
		options["source"], options["version"] = download.WithoutCredentials(spec.URL), cmp.Or(r.Digest, r.SemVer, r.Tag, "latest")
		return options
	}
	url := spec.URL
	if strings.HasPrefix(url, "http") {
		url = download.WithoutCredentials(url)
	}
	options["source"], options["ref"] = url, gitRef(spec)
	if spec.RecurseSubmodules {
		c.Leave(o.origin(), "submodules are not fetched, and a source that holds one is refused")
	}
	if r.SemVer == "" || r.Commit+r.Name != "" {
		return options
	}
	tag, err := c.highestTag(ctx, url, r.SemVer)
	if err != nil {
		c.Refuse(o.origin(), "cannot find the tag for its semver: %v; name a tag", err)
		return nil
	}
	c.Leave(o.origin(), "a Git ref cannot be a range, so its semver has become the highest tag in it")
	options["ref"] = tag
	return options
}

func (c *cluster) highestTag(ctx context.Context, url, wanted string) (string, error) {
	constraint, err := semver.NewConstraint(wanted)
	if err != nil || c.Offline {
		return "", cmp.Or(err, errOffline)
	}
	tags, err := git.Tags(ctx, url)
	var best *semver.Version
	for _, tag := range tags {
		if v, err := semver.NewVersion(tag); err == nil && constraint.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return "", cmp.Or(err, errors.New("none is in the range"))
	}
	return best.Original(), nil
}

var notInName = regexp.MustCompile(`[^A-Z0-9]+|^[0-9]+`)

// accessOptions has a source's credentials and keys.
func (c *cluster) accessOptions(o *object, spec sourceSpec) importer.Options {
	options := importer.Options{}
	switch secret := spec.SecretRef.Name; {
	case secret != "" && strings.HasPrefix(spec.URL, "ssh://"):
		c.Leave(o.origin(), "its SSH key is left out: git uses yours")
	case secret != "":
		prefix := notInName.ReplaceAllString(strings.ToUpper(secret), "_")
		options["username"], options["password"] = importer.Env(prefix+"_USERNAME"), importer.Env(prefix+"_PASSWORD")
		c.Leave(o.origin(), "set %[1]s_USERNAME and %[1]s_PASSWORD to the login in Secret %[2]s", prefix, secret)
	case spec.ServiceAccountName != "", spec.Provider != "" && spec.Provider != "generic",
		strings.HasPrefix(spec.URL, "http") && download.WithoutCredentials(spec.URL) != spec.URL:
		c.Leave(o.origin(), "its login is left out: Lockstep uses those of git, Helm and Docker, or username and password")
	}
	if spec.CertSecretRef.Name+spec.ProxySecretRef.Name != "" {
		c.Leave(o.origin(), "its certificates and proxy are left out; set caFile, certFile and keyFile, or HTTPS_PROXY")
	}
	if spec.Suspend {
		c.Leave(o.origin(), suspended)
	}
	if spec.Insecure {
		options["plainHTTP"] = true
	}
	if spec.PassCredentials && options["password"] != nil {
		options["passCredentials"] = true
	}
	c.verify(o, spec.Verify, options)
	return options
}

// verify carries over a cosign key that is a file of the repository.
func (c *cluster) verify(o *object, v *verification, options importer.Options) {
	if v == nil {
		return
	}
	if secret := c.objects[id{"Secret", o.Namespace, v.SecretRef.Name}]; secret != nil && cmp.Or(v.Provider, "cosign") == "cosign" {
		keys := slices.DeleteFunc(slices.Collect(maps.Keys(keysOf(secret.written))), func(key string) bool { return path.Ext(key) != ".pub" })
		if len(keys) == 1 && generatorFile(secret, keys[0]) != "" {
			options["verify"] = map[string]any{"cosignKey": importer.Path(generatorFile(secret, keys[0]))}
			return
		}
	}
	c.Leave(o.origin(), "its signature will NOT be verified; if it is made with a cosign key, save that and set verify.cosignKey")
}
