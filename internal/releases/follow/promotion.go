package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// The earlier stack's health is read a tenth of the hold apart, within these bounds.
	minHealthPoll, maxHealthPoll = 500 * time.Millisecond, 15 * time.Second
	maxStackFile                 = 4 << 20
)

// promotion is what this leader has seen of the earlier stack. The next leader has seen nothing, and starts the hold again.
type promotion struct {
	// earlier was found in the commit foundIn, with the clusters that it had at found.
	earlier *deploy.Deployment
	foundIn string
	found   time.Time
	// revision is the ID of that stack's latest. held has the commits that it has been healthy at since then, oldest first.
	revision string
	held     []hold
	due      time.Time
}

type hold struct {
	commit string
	since  time.Time
}

// see takes a reading. The commit is empty if the stack is not healthy at one.
func (p *promotion) see(revision, commit string, now time.Time) {
	if revision != p.revision || commit == "" {
		p.revision, p.held = revision, nil
	}
	if commit != "" && (len(p.held) == 0 || p.held[len(p.held)-1].commit != commit) {
		p.held = append(p.held, hold{commit, now})
	}
}

// ripe returns the latest commit that has been held so long, or nothing.
func (p *promotion) ripe(held time.Duration, now time.Time) string {
	for i, h := range slices.Backward(p.held) {
		if now.Sub(h.since) >= held {
			p.held = p.held[i:]
			return h.commit
		}
	}
	return ""
}

// promoted returns the commit that the stack may have, and says of a later head what it waits for.
func (l *leader) promoted(ctx context.Context, after *stackfile.After) release.Commit {
	r, p := &l.record, &l.promotion
	revision, commit, err := l.readEarlier(ctx, after)
	now := time.Now()
	p.see(revision, commit, now)
	p.due = now.Add(min(max(after.Held/10, minHealthPoll), maxHealthPoll))
	target := r.Target
	if ripe := p.ripe(after.Held, now); ripe != "" && ripe != target.ID && l.follows(ctx, r.Head, ripe) {
		found, _ := l.Mirror.Log(ctx, ripe, "", 1)
		if ripe == r.Head.ID {
			return r.Head
		} else if len(found) > 0 && (target.ID == "" || l.follows(ctx, found[0], target.ID)) {
			target = found[0]
		}
	}
	why := fmt.Sprintf("It waits for stack %s to commit it.", after.Stack)
	if err != nil {
		why = fmt.Sprintf("It waits for stack %s: %v.", after.Stack, err)
	} else if commit == r.Head.ID {
		until := p.held[len(p.held)-1].since.Add(after.Held)
		why = fmt.Sprintf("It waits for stack %s to stay healthy until %s.", after.Stack, until.UTC().Format(time.DateTime+" MST"))
	}
	l.tell(following.Standing{Commit: r.Head, State: following.Waiting, Cause: why})
	return target
}

// readEarlier returns the earlier stack's latest revision, and the commit that it is healthy at, or why there is none.
func (l *leader) readEarlier(ctx context.Context, after *stackfile.After) (revision, commit string, err error) {
	p, own := &l.promotion, l.stack.Load()
	if p.foundIn != own.commit.ID || p.earlier.File.Discovers && time.Since(p.found) > l.Interval {
		earlier, err := l.openEarlier(ctx, own, after)
		if err != nil {
			return "", "", err
		}
		p.earlier, p.foundIn, p.found = earlier, own.commit.ID, time.Now()
	}
	status, err := p.earlier.Renewed().Status(ctx, deploy.StatusQuery{})
	if errors.Is(err, release.ErrNotFound) || err == nil && status.Fleet.Committed == nil {
		return "", "", fmt.Errorf("it has committed nothing in %s", p.earlier.Clusters[0].Name)
	} else if err != nil {
		return "", "", err
	}
	current, revision := status.Fleet.Committed, status.Latest.ID
	switch {
	case status.Fleet.Pending != nil:
		return revision, "", errors.New("it has a rollout under way")
	case len(status.Fleet.Departed) > 0:
		return revision, "", fmt.Errorf("no file here lists %s, whose health is therefore unknown", prose.Names(status.Fleet.Departed, 5))
	case len(deploy.Behind(current)) > 0:
		return revision, "", fmt.Errorf("it is behind in %s", prose.Names(deploy.Behind(current), 5))
	case !status.Healthy:
		return revision, "", errors.New("it is not healthy")
	case status.Follower != nil && status.Follower.LevelAt == current.ID:
		return revision, status.Follower.Level, nil
	case current.RollbackTo != 0 || current.Source.GitDirty || current.Source.GitCommit == "":
		return revision, "", fmt.Errorf("a person has changed it, in revision %d", current.Number)
	}
	return revision, current.Source.GitCommit, nil
}

// openEarlier finds the earlier stack's file in the repository. Without one, the stack is looked for in one cluster.
func (l *leader) openEarlier(ctx context.Context, own *stack, after *stackfile.After) (*deploy.Deployment, error) {
	if err := l.checkOut(ctx, own.commit.ID); err != nil {
		return nil, err
	}
	home := &stackfile.Cluster{Context: own.Clusters[0].Name, Target: own.Clusters[0].IsTarget()}
	if after.Context != "" {
		home = &stackfile.Cluster{Context: after.Context, Target: after.Target}
	}
	paths, err := filesOfStack(l.tree(), after.Stack)
	if err != nil {
		return nil, err
	} else if len(paths) > 1 {
		return nil, fmt.Errorf("%s and %s both have its name; rename one", paths[0], paths[1])
	} else if len(paths) == 1 {
		return l.Open(ctx, paths[0], false, home)
	}
	path := filepath.Join(l.Dir, "earlier.yaml")
	text := fmt.Sprintf("name: %q\nnamespace: %q\nreleases: []\n", after.Stack, own.Namespace)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return l.Open(ctx, path, false, home)
}

var mayBeStack = regexp.MustCompile(`\breleases["']?\s*:`)

func filesOfStack(tree, name string) (paths []string, _ error) {
	err := filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			return err
		}
		raw, _ := wholefile.Read(path, maxStackFile)
		if !mayBeStack.Match(textfile.Clean(raw)) {
			return nil
		}
		if documents, _ := textfile.Parse(path, raw); len(documents) == 1 {
			keys := map[string]string{}
			for key, value := range textfile.Members(documents[0].Root) {
				keys[key.Value] = value.Value
			}
			if _, isStack := keys["releases"]; isStack && keys["name"] == name {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths, err
}
