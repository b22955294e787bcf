// Package helmfile reads what a helmfile would deploy. The helmfile program evaluates every template.
//
// Nothing is ever decrypted, and a template's result is not trusted to be free of secrets. So each environment is
// evaluated twice: with the caller's variables, and then with markers in their place, and with other markers for
// the environment's secrets each time. Only the second result is kept, and what differs between the two is refused.
// A marker that arrives unchanged as a chart's value becomes a reference to the secret's key, which is the same in both.
//
// Of Lockstep it may import importer, release, textfile and prose.
package helmfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Options say what to read, and how helmfile is run.
type Options struct {
	// File is a helmfile, a folder that has one, or a folder of them.
	File         string
	Environments []string
	// Args are helmfile's own flags, such as its selectors.
	Args []string
	// Environ is the caller's environment.
	Environ []string
	// AllowEnv names the variables whose values may be written into the stack.
	AllowEnv []string
	// AllowExec lets the output of programs that templates run be written into the stack.
	AllowExec bool
	// Helm is a program that calls [StandIn] when it starts.
	Helm string
}

type reader struct {
	Options
	program string
	// temp has the stand-ins, and what helmfile fetches.
	temp string
	scan *scanner
}

// Read evaluates each environment, and returns them as clusters.
func Read(ctx context.Context, o Options) (*importer.Platform, error) {
	r := &reader{Options: o, scan: newScanner(o.AllowExec)}
	var err error
	if r.File, err = locate(o.File); err != nil {
		return nil, err
	}
	if r.program, err = exec.LookPath("helmfile"); err != nil {
		return nil, errors.New("the helmfile program evaluates the templates, and is not on PATH; install version 1 or later")
	}
	if r.temp, err = os.MkdirTemp("", "lockstep-helmfile-"); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(r.temp) }()
	if err := writeStandIns(r.temp, r.Helm); err != nil {
		return nil, err
	}
	if len(r.Environments) == 0 {
		r.Environments = []string{cmp.Or(r.getenv("HELMFILE_ENVIRONMENT"), "default")}
	}

	p := &importer.Platform{}
	skipped := map[release.OwnedBy]textfile.Fault{}
	for i, name := range r.Environments {
		if slices.Contains(r.Environments[:i], name) {
			return nil, fmt.Errorf("the environment %q is named twice", name)
		}
		e, err := r.read(ctx, name)
		if err != nil {
			return nil, err
		}
		p.Clusters, p.Members = append(p.Clusters, e.Clusters...), append(p.Members, e.Members...)
		p.Refused, p.Left = append(p.Refused, e.Refused...), append(p.Left, e.Left...)
		maps.Copy(skipped, e.skipped)
	}
	for _, m := range p.Members {
		delete(skipped, m.OwnedBy)
	}
	p.Left = append(p.Left, slices.SortedFunc(maps.Values(skipped), func(a, b textfile.Fault) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Object, b.Object))
	})...)
	separateContexts(p)
	return p, nil
}

// locate finds in a project's folder what helmfile would, if it were run there.
func locate(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w; name a helmfile, or a folder of them", path, textfile.WithoutPath(err))
	}
	if info.IsDir() && filepath.Base(path) != "helmfile.d" {
		for _, name := range []string{"helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"} {
			if _, err := os.Stat(filepath.Join(path, name)); err == nil {
				return filepath.Abs(filepath.Join(path, name))
			}
		}
	}
	return filepath.Abs(path)
}

func (r *reader) read(ctx context.Context, name string) (*environment, error) {
	open, err := r.evaluate(ctx, name, r.openPass())
	if err != nil {
		return nil, err
	} else if open.stopped {
		return open, nil
	}
	withheld := r.withheld()
	e, err := r.evaluate(ctx, name, r.maskedPass(withheld))
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%s cannot be evaluated without %s: %w", shown(r.File), doubt(withheld, open.hasSecrets), err)
	} else if err != nil {
		return nil, err
	}
	for _, variable := range slices.Sorted(maps.Keys(r.scan.variables)) {
		if r.getenv(variable) == "" {
			e.Leave(r.scan.variables[variable], "$%s is not set, and the stack has what the templates give without it", variable)
		}
	}
	e.refuseDifferences(open, withheld)
	return e, nil
}

// withheld lists the variables that templates name, that are set, and that may be secrets.
func (r *reader) withheld() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.scan.variables)), func(name string) bool {
		return r.getenv(name) == "" || r.passes(name)
	})
}

// refuseDifferences refuses each release that the markers have changed.
func (e *environment) refuseDifferences(open *environment, withheld []string) {
	top := importer.Origin{File: shown(e.r.File)}
	sameRelease := func(a, b importer.Member) bool { return a.OwnedBy == b.OwnedBy && a.Cluster == b.Cluster }
	if !slices.EqualFunc(e.Members, open.Members, sameRelease) || !reflect.DeepEqual(e.Clusters, open.Clusters) {
		e.Refused = nil
		e.Refuse(top, "which releases there are, and where they go, depends on %s", doubt(withheld, e.hasSecrets))
		return
	}
	for i, m := range e.Members {
		own, other := maps.Clone(m.Options), maps.Clone(open.Members[i].Options)
		for _, credential := range []string{"username", "password"} {
			delete(own, credential)
			delete(other, credential)
		}
		own["needs"], other["needs"] = m.Needs, open.Members[i].Needs
		for path, value := range differences(map[string]any(own), map[string]any(other)) {
			text := fmt.Sprint(value)
			cause := doubt(withheld, e.hasSecrets)
			if names := markedVariables(text); len(names) > 0 {
				cause = doubt(names, false)
			} else if strings.Contains(text, secretMarker(masked)) {
				cause = doubt(nil, true)
			}
			e.Refuse(m.From, "%s depends on %s", path, cause)
		}
	}
	if len(e.Refused) == 0 && len(open.Refused) > 0 {
		e.Refuse(top, "what can be imported depends on %s", doubt(withheld, e.hasSecrets))
	}
}

// doubt names what may be a secret, and what to do about it.
func doubt(variables []string, hasSecrets bool) string {
	const move = "move it to a SOPS file among the release's secrets"
	names := "$" + strings.Join(prose.First(variables, 10), ", $")
	switch {
	case len(variables) > 0 && hasSecrets:
		return "the environment's secrets or " + names + "; name a variable that is no secret with --allow-env, or " + move
	case len(variables) > 0:
		return names + "; name a variable that is no secret with --allow-env, or " + move
	case hasSecrets:
		return "the environment's secrets, which a stack can refer to only as whole, unchanged texts; " + move
	}
	return "a variable, the time or chance; name a variable that is no secret with --allow-env, or give it a fixed value"
}

// separateContexts leaves a context to the first environment that names it, since a stack lists each once.
func separateContexts(p *importer.Platform) {
	taken := map[string]bool{}
	for i, c := range p.Clusters {
		if taken[c.Context] {
			p.Clusters[i].Context = ""
			p.Leave(importer.Origin{}, "%s shares the context %q with another environment; give it its own with --context, "+
				"or import it as a stack of its own", c.Name, c.Context)
		}
		taken[c.Context] = c.Context != ""
	}
}

// shown is a path from the working folder.
func shown(path string) string {
	dir, _ := os.Getwd()
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
