package preview

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/cli"

	"github.com/lockstep-fleet/lockstep/internal/procgroup"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
	"github.com/lockstep-fleet/lockstep/release"
)

// docs/reference/follow-previews.md states these limits.
const (
	maxTime   = 5 * time.Minute
	maxMemory = 1 << 30
)

const (
	exitMemory   = 90
	maxStackFile = 4 << 20
	// These are folders of a job.
	baseDir, pullDir, scratchDir = "base", "pull", "scratch"
)

// A job is what the process that plans is told.
type job struct {
	// Dir has no links. Path is the stack's file in each checkout.
	Dir, Path string
	// Contexts, Targets and Listed are those of the branch's file. Chosen has the first two, in its order.
	Contexts, Targets, Chosen []string
	Listed                    map[string][]stackfile.Cluster
	// Guard is its URL, which takes Token. A context's index is the first part of the path.
	Guard, Token string
	// Variables are those of the environment that the branch's file names.
	Variables map[string]string
	Room      int
}

var (
	namedVariable = regexp.MustCompile(`\$\{env\.(\w+)\}`)
	// settings are the variables by which git, Helm and the programs that hold their logins find the branch's sources.
	settings = regexp.MustCompile(`^(PATH|HOME|USER|XDG_(CONFIG|DATA)_HOME|(?i:(HTTPS?|NO)_PROXY)|SSL_CERT_(FILE|DIR)|SSH_AUTH_SOCK|` +
		`GIT_(CONFIG|SSH|SSL|EXEC_PATH|ASKPASS)\w*|HELM_(CONFIG_HOME|RE(GISTRY|POSITORY)_CONFIG)|DOCKER_CONFIG|LOCKSTEP_TEMPLATE_\w+)=`)
)

// plan fails only for what is not the pull request's fault, and must not be shown on it.
func (p *Previewer) plan(ctx context.Context, pull forge.Pull, base release.Commit, file *stackfile.File) (result Result, _ error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	dir, err := filepath.EvalSymlinks(p.Dir)
	if err != nil {
		return result, err
	}
	j := job{Dir: filepath.Join(dir, "preview"), Path: p.Path, Listed: file.Listed, Room: roomForPlan(p.Forge.CommentLimit())}
	// The cache goes too: what one pull request has fetched is not for the next.
	scratch := filepath.Join(j.Dir, scratchDir)
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return result, err
	}
	if err := p.Mirror.Checkout(ctx, base.ID, filepath.Join(j.Dir, baseDir)); err != nil {
		return result, err
	}
	merged, err := p.Mirror.CheckoutPull(ctx, pull.Ref, base.ID, filepath.Join(j.Dir, pullDir))
	if err != nil && ctx.Err() == nil && !outage.Is(err) {
		return Result{Error: strings.ReplaceAll(err.Error(), p.Dir, "")}, nil
	} else if err != nil {
		return result, err
	} else if merged.Head != pull.Head {
		return result, fmt.Errorf("%s is at %.7s, and the forge has listed %.7s", pull.Ref, merged.Head, pull.Head)
	}
	var dialled []stackfile.Cluster
	for _, c := range file.Clusters {
		j.Chosen = append(j.Chosen, c.Context)
		if c.Target {
			j.Targets = append(j.Targets, c.Context)
		} else {
			j.Contexts, dialled = append(j.Contexts, c.Context), append(dialled, c)
		}
	}
	g, err := p.startGuard(dialled)
	if err != nil {
		return result, err
	}
	defer g.stop()
	j.Guard, j.Token, j.Variables = g.url, g.token, p.variablesIn(filepath.Join(j.Dir, baseDir, p.Path))
	result, err = p.run(ctx, j)
	result.Conflicts = merged.Conflicts
	return result, err
}

func (p *Previewer) variablesIn(path string) map[string]string {
	// The process that plans reports a file that cannot be read.
	text, _ := wholefile.Read(path, maxStackFile)
	named, variables := map[string]bool{}, map[string]string{}
	for _, match := range namedVariable.FindAllSubmatch(text, -1) {
		// No source has a use for the hub's token, whatever the file says.
		named[string(match[1])] = !bytes.HasPrefix(match[1], []byte("LOCKSTEP_TOKEN"))
	}
	for _, variable := range p.Environment {
		if name, value, _ := strings.Cut(variable, "="); named[name] {
			variables[name] = value
		}
	}
	return variables
}

func (p *Previewer) run(ctx context.Context, j job) (result Result, _ error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	input, err := json.Marshal(j)
	if err != nil {
		return result, err
	}
	var output, log bytes.Buffer
	cmd := exec.CommandContext(ctx, self)
	cmd.Args, cmd.Dir, cmd.WaitDelay = p.Command, filepath.Join(j.Dir, scratchDir), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, &log
	cmd.Env = []string{"TMPDIR=" + cmd.Dir, "XDG_CACHE_HOME=" + cmd.Dir, "HELM_REPOSITORY_CACHE=" + cli.New().RepositoryCache}
	for _, variable := range p.Environment {
		if settings.MatchString(variable) {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	switch err := procgroup.Run(cmd); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Result{Error: fmt.Sprintf("The preview has passed its limit of %.0f minutes.", maxTime.Minutes())}, nil
	case cmd.ProcessState.ExitCode() == exitMemory:
		return Result{Error: fmt.Sprintf("The preview has passed its limit of %d MiB of memory.", maxMemory>>20)}, nil
	case err != nil:
		return result, fmt.Errorf("%w: %.2000s", err, log.String())
	}
	return result, json.Unmarshal(output.Bytes(), &result)
}

// limitSelf ends the process if it takes too much memory, and has it give way to a rollout.
func limitSelf() {
	procgroup.GiveWay()
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	go func() {
		memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(memory)
			if memory[0].Value.Uint64()-memory[1].Value.Uint64() > maxMemory {
				os.Exit(exitMemory)
			}
		}
	}()
}
