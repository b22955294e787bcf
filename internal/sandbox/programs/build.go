package programs

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// builtVersion is the version of k8s.io/kubernetes in the recipe.
const builtVersion = "v1.37.2"

// The recipe is a module of its own, because k8s.io/kubernetes needs replace
// directives, and those would break `go install` of Lockstep. Under their real
// names its files could not be embedded.
var (
	//go:embed recipe/main.go.txt
	recipeMain string
	//go:embed recipe/go.mod.txt
	recipeMod string
	//go:embed recipe/go.sum.txt
	recipeSum string
)

func goModules() source {
	digest := sha256.Sum256([]byte(recipeMain + recipeMod + recipeSum + linkerFlags()))
	return source{
		origin: "Go modules",
		folder: fmt.Sprintf("go-%s-%x", builtVersion, digest[:4]),
		tool:   firstOnPath("go"),
		fill:   build,
	}
}

func build(ctx context.Context, tool, work string, progress func(string)) error {
	src, bin := filepath.Join(work, "src"), filepath.Join(work, "bin")
	for _, dir := range []string{src, bin} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{"main.go": recipeMain, "go.mod": recipeMod, "go.sum": recipeSum} {
		if err := os.WriteFile(filepath.Join(src, name), []byte(text), 0o600); err != nil {
			return err
		}
	}

	const binary = "controlplane"
	cmd := exec.Command(tool, "build", "-v", "-trimpath", "-ldflags", linkerFlags(), "-o", filepath.Join(bin, binary), ".")
	cmd.Dir = src
	// The user's settings for their own builds, such as -race, a workspace or
	// another platform, must not reach this one. Their module proxy must.
	cmd.Env = append(os.Environ(),
		"CGO_ENABLED=0", "GOFLAGS=-mod=readonly -buildvcs=false", "GOWORK=off", "GO111MODULE=on",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH,
		"GOTMPDIR="+work, // The next install then sweeps up after a killed one.
	)
	if err := runTool(ctx, cmd, work, progress, describeBuild); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Symlink(binary, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// linkerFlags stamps the version. Unstamped, the server reports v0.0.0, which
// fails every chart's kubeVersion constraint.
func linkerFlags() string {
	parts := strings.Split(strings.TrimPrefix(builtVersion, "v"), ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s -X %[1]s.gitCommit=",
			pkg, builtVersion, parts[0], parts[1])
	}
	return flags
}

// describeBuild summarises the output of `go build -v`.
func describeBuild(output string) string {
	modules := strings.Count(output, "go: downloading ")
	packages := strings.Count(output, "\n") - modules
	return fmt.Sprintf("Building Kubernetes %s: %d modules downloaded, %d packages compiled", builtVersion, modules, packages)
}
