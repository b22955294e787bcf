package helmfile

import (
	"cmp"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// A repository has its files beside the helmfile that lists it.
type repository struct {
	fields
	state *state
}

// source carries over where a release's objects come from, and what they are rendered with.
func (x *entry) source() {
	location := cmp.Or(x.text("chart"), x.text("directory"))
	local := x.state.file(location)
	info, err := os.Stat(local)
	alias, name, _ := strings.Cut(location, "/")
	repo, listed := x.env.repositories[alias]
	// A file's own entry wins over another file's of the same name.
	for _, own := range x.state.each("repositories") {
		if own.text("name") == alias {
			repo = repository{own, x.state}
		}
	}
	switch {
	case isRemote(location):
		x.remote(location)
	case err == nil && info.IsDir() && !exists(local, "Chart.yaml") && !listed:
		x.folder(local)
		return
	case err == nil && (!info.IsDir() || exists(local, "Chart.yaml")):
		x.Options["source"] = x.path(local)
		if x.fields["skipDeps"] != true && fetchesDependencies(local) {
			x.Options["dependencyUpdate"] = true
		}
	case listed:
		x.inRepository(repo, name)
	case name == "" || alias == "" || strings.HasPrefix(alias, ".") || strings.Count(name, "/") > 1:
		x.refuse("its chart %s does not exist; correct the path, or run what makes it", location)
	default:
		x.Options["source"] = location
		x.download(repository{})
		x.leave("the repository %s is not in the helmfile, so the stack relies on helm repo add; give the release its repo", alias)
	}
	for _, key := range []string{"skipCRDs", "skipSchemaValidation", "kubeVersion", "apiVersions"} {
		if slices.Contains(x.set(), key) {
			x.Options[key] = x.fields[key]
		}
	}
	x.values()
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func isRemote(location string) bool {
	return strings.Contains(location, "://") || strings.Contains(location, "::")
}

// fetchesDependencies reports whether a chart has one that is not a folder within it. Archives are seldom committed.
func fetchesDependencies(chart string) bool {
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		text, _ := readFile(filepath.Join(chart, name))
		all, _ := documents(text)
		for _, d := range all {
			if slices.ContainsFunc(fields(d).each("dependencies"), func(dependency fields) bool {
				return dependency.text("repository") != "" && !exists(filepath.Join(chart, "charts"), dependency.text("name"))
			}) {
				return true
			}
		}
	}
	return false
}

// folder carries over a kustomization, or plain manifests, of which helmfile makes a chart.
func (x *entry) folder(dir string) {
	x.Options["source"] = x.path(dir)
	if exists(dir, "kustomization.yaml") {
		x.kustomization()
		return
	}
	_ = filepath.WalkDir(dir, func(file string, _ fs.DirEntry, _ error) error {
		if isTemplate(file) {
			x.env.Refuse(importer.Origin{File: shown(file), Object: x.From.Object},
				"a stack evaluates no template among manifests; make the folder a chart, and give it values")
		} else if strings.HasSuffix(file, ".json") {
			x.Options["exclude"] = []any{"**.json"}
		}
		return nil
	})
}

func (x *entry) remote(location string) {
	repository, dir, ref, isGit := gitLocation(location)
	switch scheme, _, _ := strings.Cut(location, ":"); {
	case hasCredentials(location):
		x.refuse("its chart's URL has credentials; remove them, and give the stack's release a username and a password")
	case isGit:
		x.git(repository, dir, ref)
	case scheme == "oci":
		x.Options["source"] = location
		x.download(x.registry(location))
	case scheme == "https" || scheme == "http":
		x.Options["source"] = location
	default:
		x.refuse("a stack fetches no chart with %s; publish it in a repository, a registry or Git", scheme)
	}
}

// registry finds the entry that helmfile logs in to a chart's registry with.
func (x *entry) registry(location string) (found repository) {
	for _, repo := range x.env.repositories {
		prefix := "oci://" + strings.Trim(strings.TrimPrefix(repo.text("url"), "oci://"), "/") + "/"
		rank := cmp.Or(len(repo.text("url"))-len(found.text("url")), strings.Compare(repo.text("name"), found.text("name")))
		if repo.fields["oci"] == true && strings.HasPrefix(location, prefix) && rank > 0 {
			found = repo
		}
	}
	return found
}

func (x *entry) git(repository, dir, ref string) {
	x.Options["source"] = repository
	if dir != "" && dir != "." {
		x.Options["path"] = dir
	}
	if ref != "" {
		x.Options["ref"] = ref
	}
	// Only a chart takes the option, and only values tell that it is one.
	if x.fields["skipDeps"] != true && len(x.list("values"))+len(x.list("set")) > 0 {
		x.Options["dependencyUpdate"] = true
	}
}

// gitLocation splits go-getter's git::URL@PATH?ref=REF, and the same with git+, which the helm-git plugin takes.
func gitLocation(location string) (repository, file, ref string, ok bool) {
	bare := strings.TrimPrefix(strings.TrimPrefix(location, "git::"), "git+")
	u, err := url.Parse(bare)
	if err != nil || bare == location || u.Scheme == "" {
		return "", "", "", false
	}
	dir, file, found := strings.Cut(u.Path, "@")
	if !found {
		dir, file, _ = strings.Cut(u.Path, "//")
	}
	ref = u.Query().Get("ref")
	u.Path, u.RawPath, u.RawQuery = strings.TrimSuffix(dir, "/"), "", ""
	repository = u.String()
	if strings.HasPrefix(u.Scheme, "http") && !strings.HasSuffix(repository, ".git") {
		repository = "git+" + repository
	}
	return repository, strings.Trim(file, "/"), ref, true
}

var credentials = regexp.MustCompile(`(?i)https?://[^/]*@|://[^/]*:[^/]*@|[?&][\w-]*(token|key|secret|password|sig|signature)=`)

func hasCredentials(location string) bool { return credentials.MatchString(location) }

func (x *entry) inRepository(repo repository, name string) {
	location := repo.text("url")
	// Credentials in the URL are like those beside it.
	if u, err := url.Parse(location); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		password, _ := u.User.Password()
		repo.fields = maps.Clone(repo.fields)
		repo.fields["username"], repo.fields["password"] = u.User.Username(), password
		u.User = nil
		location = u.String()
	}
	repository, dir, ref, isGit := gitLocation(location)
	switch scheme, _, _ := strings.Cut(location, ":"); {
	case hasCredentials(location):
		x.refuse("its repository's URL has credentials; give the repository a username and a password instead")
	case repo.fields["oci"] == true || scheme == "oci":
		x.Options["source"] = "oci://" + strings.Trim(strings.TrimPrefix(location, "oci://"), "/") + "/" + name
		x.download(repo)
	case isGit && path.Base(dir) == name:
		x.git(repository, dir, ref)
	case isGit:
		x.git(repository, path.Join(dir, name), ref)
	case scheme == "https" || scheme == "http":
		x.Options["source"], x.Options["repo"] = name, location
		x.download(repo)
	default:
		x.refuse("its repository %s needs a plugin of Helm's; publish the chart over HTTP, in a registry or in Git", repo.text("name"))
	}
}

// download carries over how a chart is found and fetched.
func (x *entry) download(repo repository) {
	if version := x.text("version"); version != "" {
		x.Options["version"] = version
	} else if x.fields["devel"] == true {
		x.Options["devel"] = true
	}
	for option, on := range map[string]bool{
		"insecureSkipTLSVerify": x.fields["insecureSkipTLSVerify"] == true || repo.fields["skipTLSVerify"] == true,
		"plainHTTP":             x.fields["plainHttp"] == true || repo.fields["plainHttp"] == true,
		"passCredentials":       repo.fields["passCredentials"] == true,
	} {
		if on {
			x.Options[option] = true
		}
	}
	if x.fields["verify"] == true || repo.fields["verify"] == true {
		x.verify(repo)
	}
	for _, key := range repo.set() {
		switch key {
		case "caFile", "certFile", "keyFile":
			x.Options[key] = x.path(repo.state.file(repo.text(key)))
		case "name", "url", "oci", "username", "password", "skipTLSVerify", "plainHttp", "passCredentials", "verify", "keyring":
		default:
			x.leave("%s of the repository %s has no counterpart; log in with helm registry login", key, repo.text("name"))
		}
	}
	x.login(repo)
}

func (x *entry) verify(repo repository) {
	keyring := filepath.Join(cmp.Or(x.env.r.getenv("GNUPGHOME"), filepath.Join(x.env.r.getenv("HOME"), ".gnupg")), "pubring.gpg")
	if x.text("keyring") != "" {
		keyring = x.state.file(x.text("keyring"))
	} else if repo.text("keyring") != "" {
		keyring = repo.state.file(repo.text("keyring"))
	}
	x.Options["verify"] = map[string]any{"keyring": x.path(keyring)}
}

var notInVariable = regexp.MustCompile(`\W`)

// login names the variables that have a repository's credentials. Where it has none, helmfile reads NAME_USERNAME and NAME_PASSWORD.
func (x *entry) login(repo repository) {
	for _, key := range []string{"username", "password"} {
		given := repo.text(key)
		variable := strings.ToUpper(notInVariable.ReplaceAllString(repo.text("name")+"_"+key, "_"))
		switch marked := markedVariables(given); {
		case len(marked) == 1 && given == variableMarker(marked[0]):
			x.Options[key] = importer.Env(marked[0])
		case given == "" && repo.fields != nil && x.env.r.getenv(variable) != "":
			x.Options[key] = importer.Env(variable)
		case given == "":
		case key == "username" && repo.text("password") != "" && len(marked) == 0 && !strings.Contains(given, secretMarker(masked)) &&
			!reference.MatchString(given):
			x.Options[key] = given
		default:
			x.Options[key] = importer.Env(variable)
			x.leave("the %s of the repository %s is not written; set $%s when you use the stack", key, repo.text("name"), variable)
		}
	}
}
