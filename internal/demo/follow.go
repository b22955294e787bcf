package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const followCommand = "follow . --interval 1s --grace 3s"

// Follow shows a stack follow a local repository.
func Follow(ctx context.Context, env *command.Env) error {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("this demo needs git, which is not on PATH")
	}
	return present(ctx, env, "platform", fleetClusters, showFollowing)
}

func showFollowing(ctx context.Context, s stage, _ *sandbox.Sandbox) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := makeFolder("..", "follower")
	if err != nil {
		return err
	}
	if err := play(ctx,
		s.showFrom("A stack is one file: four releases that need each other, on three empty clusters.", stackFile, "name:"),
		s.git("Put it in Git. A folder will do; no forge is needed.", "init --initial-branch main"),
		s.git("", "add ."), s.git("", `commit -m "Describe the platform"`),
	); err != nil {
		return err
	}
	s.say("Follow that repository. From here on, nobody runs apply on the stack.")
	s.Out.Line(term.Cyan, "$ lockstep %s &", followCommand)
	process := exec.Command(self, s.words(followCommand)...)
	process.Env = append(os.Environ(), "TMPDIR="+scratch)
	follower, err := child.Start(process, filepath.Join(scratch, "log"))
	if err != nil {
		return err
	}
	defer follower.Kill()
	becomes := func(state following.State) act { return s.headBecomes(state, follower) }
	return play(ctx,
		becomes(following.Committed),
		s.step("The commit has landed in every cluster.", "status"),

		s.step("The shop's search needs a key. Someone hands it out, and forgets north.", handOutKey+" --context east --context west"),
		s.edit("So this commit passes its canary, and fails in the last cluster.", stackFile, "search: false", "search: true"),
		s.git("", `commit -am "Turn on search"`),
		becomes(following.Reverted),
		s.step("It was undone everywhere. It is still the branch's head, and is not tried again.", "status"),

		s.changeByHand,

		s.edit("The next commit is tried, and lands.", stackFile, "search: true", "search: false", "maxConnections: 100", "maxConnections: 200"),
		s.git("", `commit -am "Put off search, and allow more connections"`),
		becomes(following.Committed),
		s.step("A person overrules it.", "rollback --yes"),
		becomes(following.Held),
		s.step("The follower does not apply it again. The rollback holds until the next commit, or a retry.", "status"),
		s.step("", "history"))
}

// git runs a command without the user's own settings, which might sign a commit or run hooks.
func (s stage) git(say, line string) act {
	return func(ctx context.Context) error {
		if say != "" {
			s.say(say)
		}
		s.Out.Line(term.Cyan, "$ git %s", line)
		_, err := runGit(ctx, line)
		return err
	}
}

func runGit(ctx context.Context, line string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", splitWords("-c user.name=Ada -c user.email=ada@example.com "+line)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", line, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// headBecomes waits for the follower's word on the latest commit.
func (s stage) headBecomes(state following.State, follower *child.Process) act {
	return func(ctx context.Context) error {
		head, err := runGit(ctx, "rev-parse HEAD")
		if err != nil {
			return err
		}
		s.Out.Line(term.Faint, "  Waiting for the follower…")
		err = await(ctx, fmt.Sprintf("commit %.7s to be %s", head, state), func() bool {
			var status struct{ Follower inventory.Follower }
			out, _ := s.quietly(ctx, "status -o json")
			_ = json.Unmarshal([]byte(out), &status)
			found := status.Follower.Head
			return follower.Exited() || found != nil && found.Commit.ID == head && found.State == string(state)
		})
		if follower.Exited() {
			return follower.Failure("the follower")
		} else if err == nil {
			s.Out.Line(term.Yellow, "  Commit %.7s is %s.", head, state)
		}
		return err
	}
}

func (s stage) changeByHand(ctx context.Context) error {
	cluster, err := s.firstCluster()
	if err != nil {
		return err
	}
	s.say("Someone changes east by hand. The follower repairs it, to the last commit that worked.")
	s.Out.Line(term.Cyan, "$ kubectl set image deployment/gateway gateway=gateway:mine -n web --context east")
	gateway := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "gateway"}}
	const patch = `{"spec":{"template":{"spec":{"containers":[{"name":"gateway","image":"gateway:mine"}]}}}}`
	err = cluster.Patch(ctx, gateway, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner("kubectl-set"))
	if err != nil {
		return err
	}
	image := func() string { return gateway.Spec.Template.Spec.Containers[0].Image }
	if err := await(ctx, "the drift to be repaired", func() bool {
		return cluster.Get(ctx, client.ObjectKeyFromObject(gateway), gateway) == nil && image() != "gateway:mine"
	}); err != nil {
		return err
	}
	s.Out.Line(term.Yellow, "  Deployment web/gateway is back at %s.", image())
	return nil
}
