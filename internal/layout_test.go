// The tests of the tree's shape read the source, and build none of it.
package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	module   = "github.com/lockstep-fleet/lockstep/"
	maxLines = 4000

	deploy = "internal/releases/deploy"
	kube   = "internal/releases/kube"
	// These two are how deploy reaches a cluster.
	member = "internal/releases/member"
	remote = "internal/releases/remote"
)

// layers has each job's folders from the inside out, with "." for its top package. A
// package may import its own folder and those of earlier layers.
var layers = map[string][]string{
	"internal/releases": {".", "source rollout queue", "kube", "stackfile pack", "member", "remote", "deploy", "importer takeover follow"},
	"internal/units":    {"document", "where", "function", ".", "hub bridge"},
	"internal/leases":   {".", "guard", "holder hub operator"},
	"internal/machines": {".", "redfish", "host hub operator", "operations"},
	"internal/seats":    {".", "compile harness platform", "organization scripted runtime hub operator"},
}

// mounts reports what puts the jobs' parts together: the servers, the console and the programs.
func mounts(dir string) bool {
	return dir == "internal/hub" || dir == "internal/operator" || within(dir, "internal/hub/tenants", "internal/hub/clusters",
		"internal/console", "internal/cli", "internal/demo", "cmd", "tools", "bench", "e2e")
}

// usesJobs reports a job, or the inventory, which looks at several.
func usesJobs(dir string) bool { return jobOf(dir) != "" || within(dir, "internal/inventory") }

var (
	cores = []string{"release", "internal/releases", "internal/releases/rollout", "internal/leases", "internal/machines", "internal/seats"}
	// clients are how a program reaches a cluster, a database or a server.
	clients = []string{"k8s.io/client-go", "sigs.k8s.io/controller-runtime", "database", "net/http"}
	// terminal is what only the command line may know of.
	terminal = []string{"github.com/spf13/cobra", "github.com/spf13/pflag", "flag", "golang.org/x/term", "internal/term"}
)

var rules = []struct {
	text   string
	broken func(from, to string) bool
}{
	{"within a job, imports point inward", func(from, to string) bool {
		return jobOf(from) != "" && jobOf(from) == jobOf(to) && folderOf(from) != folderOf(to) && layerOf(from) <= layerOf(to)
	}},
	{"another job is used only through its top package, or deploy", func(from, to string) bool {
		return usesJobs(from) && jobOf(to) != "" && jobOf(to) != jobOf(from) && to != jobOf(to) && to != deploy
	}},
	{"a shared or public package imports no job", func(from, to string) bool {
		return !mounts(from) && !usesJobs(from) && usesJobs(to)
	}},
	{"nothing imports what mounts it", func(from, to string) bool {
		// Seats' tools show what clusters report. The inventory's top package has only the shapes of that.
		if from == "internal/seats/hub/tools" && to == "internal/inventory" {
			return false
		}
		return !mounts(from) && mounts(to) || jobOf(from) != "" && within(to, "internal/inventory")
	}},
	{"a core reaches no Kubernetes client, SQL or HTTP", func(from, to string) bool {
		return slices.Contains(cores, from) && reaches(to, clients)
	}},
	{"deploy is the only way to a cluster's releases", func(from, to string) bool {
		// A fleet file's checks are written in the language of health rules, and a source is sent with its rules.
		allowed := map[string]string{"internal/releases/stackfile": kube + "/health", "internal/releases/pack": kube + "/marks"}
		return within(to, kube) && !within(from, kube, deploy, member, remote) && to != allowed[from]
	}},
	{"only deploy uses the members", func(from, to string) bool {
		return within(to, member, remote) && !within(from, deploy, member, remote, "bench")
	}},
	{"deploy and what is below it know no flag and no terminal", func(from, to string) bool {
		return belowDeploy(from) && within(to, terminal...)
	}},
	{"only programs link the clouds' SDKs", func(from, to string) bool {
		return to == "internal/releases/source/sops/keyservice" && !within(from, "cmd")
	}},
	{"only the commands that follow and that serve a hub link the forges' clients", func(from, to string) bool {
		return to == "internal/releases/follow/forge/clients" && from != "internal/cli/follow" && from != "internal/cli/hub"
	}},
	{"only tests import their helpers", func(_, to string) bool { return tree()[to] != nil && helpsTests(to) }},
}

func TestImportsPointInward(t *testing.T) {
	for _, from := range slices.Sorted(maps.Keys(tree())) {
		if helpsTests(from) {
			continue
		} else if jobOf(from) != "" && layerOf(from) < 0 {
			t.Errorf("%s is in no layer of its job", from)
		}
		for _, to := range tree()[from].imports {
			for _, rule := range rules {
				if rule.broken(from, to) {
					t.Errorf("%s imports %s, but %s", from, to, rule.text)
				}
			}
		}
	}
}

// A source is read as its own tool would read it, with the settings of Helm and the keys of SOPS. Deploy is given the loader.
func TestDeployReadsNoEnvironment(t *testing.T) {
	for dir, p := range tree() {
		if belowDeploy(dir) && !helpsTests(dir) && !within(dir, "internal/releases/source") {
			for _, place := range p.readsEnvironment {
				t.Errorf("%s reads the environment; have the caller pass the value", place)
			}
		}
	}
}

func TestPackagesStaySmall(t *testing.T) {
	for dir, p := range tree() {
		if p.lines > maxLines {
			t.Errorf("%s has %d lines of hand-written source, and the limit is %d", dir, p.lines, maxLines)
		}
	}
}

func TestEachJobSaysWhatItIs(t *testing.T) {
	for job := range layers {
		if p := tree()[job]; p == nil || !p.documented {
			t.Errorf("%s has no package with a doc comment", job)
		}
	}
}

func within(dir string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(dir+"/", root+"/") })
}

func belowDeploy(dir string) bool { return within(dir, "internal/releases", "internal/k8s", "release") }

func helpsTests(dir string) bool { return strings.HasSuffix(dir, "test") }

func jobOf(dir string) string {
	for job := range layers {
		if within(dir, job) {
			return job
		}
	}
	return ""
}

func folderOf(dir string) string {
	folder, _, _ := strings.Cut(strings.TrimPrefix(dir+"/.", jobOf(dir)+"/"), "/")
	return folder
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers[jobOf(dir)], func(layer string) bool { return slices.Contains(strings.Fields(layer), folderOf(dir)) })
}

// reaches follows imports only through Lockstep's own packages.
func reaches(dir string, roots []string) bool {
	p := tree()[dir]
	return within(dir, roots...) || p != nil && slices.ContainsFunc(p.imports, func(next string) bool { return reaches(next, roots) })
}

// source is a package's files for every platform, without its tests.
type source struct {
	// imports name Lockstep's own packages by their folders.
	imports          []string
	readsEnvironment []string
	lines            int
	documented       bool
}

var tree = sync.OnceValue(func() map[string]*source {
	root, files, packages := os.DirFS(".."), token.NewFileSet(), map[string]*source{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bin" || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path.Join("..", name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if packages[path.Dir(name)] == nil {
			packages[path.Dir(name)] = &source{}
		}
		packages[path.Dir(name)].add(files, file)
		return nil
	})
	if err != nil {
		panic(err)
	}
	return packages
})

func (s *source) add(files *token.FileSet, file *ast.File) {
	s.documented = s.documented || file.Doc != nil
	if !ast.IsGenerated(file) {
		s.lines += files.File(file.Pos()).LineCount()
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if imported = strings.TrimPrefix(imported, module); !slices.Contains(s.imports, imported) {
			s.imports = append(s.imports, imported)
		}
	}
	for node := range ast.Preorder(file) {
		if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains([]string{"Getenv", "LookupEnv", "Environ", "ExpandEnv"}, use.Sel.Name) {
			if from, ok := use.X.(*ast.Ident); ok && from.Name == "os" {
				s.readsEnvironment = append(s.readsEnvironment, files.Position(use.Pos()).String())
			}
		}
	}
}
