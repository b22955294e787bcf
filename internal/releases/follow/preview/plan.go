package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Markdown prints a plan, which may come with an error, in about so many bytes.
type Markdown func(d *deploy.Deployment, plan *deploy.Plan, err error, room int) string

// Plan is all that the process of one preview does. It confines that process for good.
func Plan(ctx context.Context, in io.Reader, out io.Writer, markdown Markdown) error {
	p := planner{markdown: markdown, configs: map[string]*rest.Config{}, used: map[string]bool{}}
	if err := json.NewDecoder(in).Decode(&p.job); err != nil {
		return fmt.Errorf("read the preview's job: %w", err)
	}
	if err := confine.Begin(p.Dir); err != nil {
		return err
	}
	limitSelf()
	for i, name := range p.Contexts {
		p.configs[name] = &rest.Config{Host: fmt.Sprint(p.Guard, "/", i), BearerToken: p.Token}
	}
	ctx, marked := outage.Watch(ctx)
	err := p.plan(ctx)
	if err != nil {
		p.result.Error = p.shown(err.Error())
	} else if len(p.result.Unseen) > 0 {
		// An outage may be why it fails on both sides.
		err = errors.New(p.result.Unseen[0])
	}
	p.result.Unreachable = outage.Is(marked(err))
	return json.NewEncoder(out).Encode(p.result)
}

type planner struct {
	job
	markdown Markdown
	configs  map[string]*rest.Config
	// used has the variables that the branch has read for its sources.
	used   map[string]bool
	result Result
}

// A rendering is a member as one checkout has it.
type rendering struct {
	manifest.Rendered
	err error
}

type renderings map[deploy.Member]*rendering

// shown words a text for someone who has the repository, and not these folders.
func (p *planner) shown(text string) string {
	const separator = string(filepath.Separator)
	base, pull := filepath.Join(p.Dir, baseDir), filepath.Join(p.Dir, pullDir)
	return strings.NewReplacer(base+separator, "", pull+separator, "", base, ".", pull, ".", p.Dir, "..").Replace(text)
}

func (p *planner) plan(ctx context.Context) error {
	branch, err := p.readBranch(ctx)
	if err != nil {
		return fmt.Errorf("the followed branch: %w", err)
	}
	loader := newLoader()
	// If the branch's lock file is stale, nothing is known of its members, and the pull request may be the cure.
	before, _ := p.render(ctx, branch, loader, nil)
	confine.Enforce()
	file, err := p.readPull(ctx, branch)
	if err != nil {
		return err
	}
	after, err := p.render(ctx, file, loader, nil)
	if err != nil {
		return err
	}
	changes, err := p.compare(ctx, branch, before, after)
	if err != nil || len(changes) == 0 {
		return err
	}
	return p.planChanges(ctx, file, before, changes)
}

func newLoader() *source.Loader {
	return source.NewLoader(func() io.Reader { return strings.NewReader("") }, nil)
}

func (p *planner) options(getenv func(string) string) stackfile.Options {
	return stackfile.Options{Known: p.Contexts, Chosen: p.Chosen, ChosenTargets: p.Targets, Listed: p.Listed, Getenv: getenv}
}

func (p *planner) readBranch(ctx context.Context) (*stackfile.File, error) {
	path := filepath.Join(p.Dir, baseDir, p.Path)
	o := p.options(func(name string) string {
		p.used[name] = true
		return p.Variables[name]
	})
	if file, err := o.Read(ctx, path); err == nil {
		return file, nil
	}
	o.WithoutSources = true
	return o.Read(ctx, path)
}

func (p *planner) readPull(ctx context.Context, branch *stackfile.File) (*stackfile.File, error) {
	refused := ""
	file, err := p.options(func(name string) string {
		if !p.used[name] {
			refused = name
			return ""
		}
		return p.Variables[name]
	}).Read(ctx, filepath.Join(p.Dir, pullDir, p.Path))
	switch {
	case refused != "":
		return nil, fmt.Errorf("%s: a preview reads only the environment variables that the followed branch's sources use, and not %.80s",
			p.Path, refused)
	case err != nil:
		return nil, err
	case file.Stack == nil || file.Stack.Name != branch.Stack.Name || file.Stack.Namespace != branch.Stack.Namespace:
		return nil, fmt.Errorf("%s: a preview is only of stack %s in namespace %s, and this is another",
			p.Path, branch.Stack.Name, branch.Stack.Namespace)
	}
	targets := sets.New(p.Targets...)
	for _, c := range file.Clusters {
		if c.Target && !targets.Has(c.Context) {
			return nil, file.Fault(c, fmt.Sprintf("a preview knows only the followed branch's targets, and not %.253q", c.Context))
		} else if !c.Target && p.configs[c.Context] == nil {
			return nil, file.Fault(c, fmt.Sprintf("a preview asks only the followed branch's clusters, and not %.253q", c.Context))
		}
	}
	return file, nil
}

// render gives each member of the file, or just those of only. After an error, those that are left have that.
func (p *planner) render(
	ctx context.Context, file *stackfile.File, loader *source.Loader, only map[deploy.Member]*change,
) (all renderings, err error) {
	all = renderings{}
	// Targets that get the same are rendered once.
	alike := map[string]string{}
	for _, c := range file.Clusters {
		member := func(r release.OwnedBy) deploy.Member {
			return deploy.Member{Cluster: c.Context, Namespace: r.Namespace, Release: r.Release}
		}
		var wanted []release.OwnedBy
		var names []string
		for _, r := range file.Stack.Releases {
			if r.On[c.Context] != nil && (only == nil || only[member(r.OwnedBy)] != nil) {
				wanted, names = append(wanted, r.OwnedBy), append(names, r.String())
			}
		}
		key := fmt.Sprint(names, string(placementsOf(file, c)))
		if first := alike[key]; first != "" && c.Target {
			for _, r := range wanted {
				all[member(r)] = all[deploy.Member{Cluster: first, Namespace: r.Namespace, Release: r.Release}]
			}
			continue
		} else if c.Target {
			alike[key] = c.Context
		}
		if err == nil && len(wanted) > 0 {
			_, _, err = offline.RenderStack(ctx, file, c.Context, names, loader, offline.RenderOptions{
				HideSecrets: true, Config: p.configs[c.Context],
				Each: func(r release.OwnedBy, in manifest.Rendered, err error) { all[member(r)] = &rendering{in, err} },
			})
		}
		for _, r := range wanted {
			all[member(r)] = cmp.Or(all[member(r)], &rendering{err: err})
		}
	}
	return all, err
}

func nameOf(m deploy.Member) string { return m.Release + "@" + m.Cluster }

func sorted[V any](members map[deploy.Member]V) []deploy.Member {
	return slices.SortedFunc(maps.Keys(members), func(a, b deploy.Member) int {
		return cmp.Or(cmp.Compare(nameOf(a), nameOf(b)), cmp.Compare(a.Namespace, b.Namespace))
	})
}

// compare returns the members that the pull request changes.
func (p *planner) compare(ctx context.Context, branch *stackfile.File, before, after renderings) (map[deploy.Member]*change, error) {
	changes, said := map[deploy.Member]*change{}, map[string]bool{}
	var errs []error
	for _, m := range sorted(after) {
		was, now := before[m], after[m]
		switch c := newChange(m, was, now); {
		case now.err == nil && c.matters():
			changes[m] = c
		case now.err == nil:
		case was != nil && was.err != nil && p.shown(was.err.Error()) == p.shown(now.err.Error()):
			p.result.Unseen = append(p.result.Unseen, nameOf(m)+": "+p.shown(releases.Brief(now.err.Error())))
		case !said[now.err.Error()]:
			said[now.err.Error()], errs = true, append(errs, fmt.Errorf("%s: %w", nameOf(m), now.err))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	// What differs between two renderings of the branch, such as a random password, is not the pull request's doing.
	again, _ := p.render(ctx, branch, newLoader(), changes)
	for m, c := range changes {
		if c.discount(again[m]); !c.matters() {
			delete(changes, m)
		}
	}
	for m, was := range before {
		if after[m] == nil {
			changes[m] = newChange(m, was, nil)
		}
	}
	return changes, nil
}

func (p *planner) planChanges(ctx context.Context, file *stackfile.File, before renderings, changes map[deploy.Member]*change) error {
	// Without the ledger at its home, no cluster can say what is the stack's.
	asks := func(cluster string) bool { return p.configs[cluster] != nil && !file.Clusters[0].Target }
	asked := *file
	asked.Clusters = slices.DeleteFunc(slices.Clone(file.Clusters), func(c stackfile.Cluster) bool { return !asks(c.Context) })
	d := &deploy.Deployment{Name: file.Stack.Name, Namespace: file.Stack.Namespace, File: &asked, Stack: &deploy.StackOptions{},
		Options: deploy.Options{Atomic: !file.Stack.Hold}, Rollout: deploy.RolloutOptions{Tolerate: file.Stack.Tolerate}}
	for _, c := range asked.Clusters {
		cluster, err := deploy.Connect(c.Context, p.configs[c.Context])
		if err != nil {
			return err
		}
		d.Clusters = append(d.Clusters, cluster)
	}
	proposed := deploy.Proposed{}
	for m, c := range changes {
		if asks(m.Cluster) {
			proposed[m] = c.input()
		}
		p.result.Masked = p.result.Masked || c.hasSecrets()
	}
	p.result.Changes = len(changes)
	plan, err := &deploy.Plan{Fleet: &deploy.Fleet{}}, error(nil)
	if len(asked.Clusters) > 0 {
		if plan, err = d.Plan(ctx, proposed); plan == nil {
			return err
		}
	}
	for i, m := range plan.Members {
		// Why an object is unhealthy may be told in its own values, and Secrets seem to be missing.
		plan.Members[i].Part.Awaited, m.Name = false, ""
		if c := changes[m.Member]; c != nil {
			c.show(m)
		} else {
			m.Plan.Warnings = nil
		}
	}
	if len(asked.Clusters) < len(file.Clusters) {
		p.addUnasked(d, plan, file, before, changes, asks)
	}
	p.result.Approval, p.result.Plan = plan.MassRemoval(), p.shown(p.markdown(d, plan, err, p.Room))
	return err
}
