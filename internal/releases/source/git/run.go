package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/procgroup"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
)

// docs/reference/release-limits.md states these limits.
const (
	commandTimeout = 5 * time.Minute
	maxFetched     = 256 << 20
	maxListing     = 32 << 20
)

var (
	errSlow       = errors.New("git has not finished within the limit of 5 minutes; check the network")
	errLargeFetch = fmt.Errorf("its download passes the limit of %d MiB; publish the source by itself", maxFetched>>20)
)

// ofCallersRepository are set for a Git hook, and would have git work on the repository that runs it.
var ofCallersRepository = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH"}

func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(ofCallersRepository, name)
	})
	// ssh puts each question to a program that declines, whichever command the user runs it by.
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force", "LC_ALL=C")
	if os.Getenv("GIT_ALLOW_PROTOCOL") == "" {
		env = append(env, "GIT_ALLOW_PROTOCOL="+strings.Join(protocols, ":"))
	}
	return env
}

// A clone is a bare repository in a scratch folder. Nothing is checked out, so no filter or hook has a part.
type clone struct {
	dir, url string
	access   Access
	env      []string
}

// settings keeps the password out of the arguments, and gives it only to the repository's own server.
func (c clone) settings() (options, env []string) {
	a := c.access
	for name, value := range map[string]string{"GIT_SSL_CAINFO": a.CAFile, "GIT_SSL_CERT": a.CertFile, "GIT_SSL_KEY": a.KeyFile} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	if a.Insecure {
		env = append(env, "GIT_SSL_NO_VERIFY=true")
	}
	if u, err := url.Parse(c.url); err == nil && a.Password != "" {
		const helper = `!f() { printf 'username=%s\npassword=%s\n' "$LOCKSTEP_GIT_USER" "$LOCKSTEP_GIT_PASSWORD"; }; f`
		// The empty helper drops the user's, which would store the password.
		options = []string{"-c", "credential.helper=", "-c", "credential." + u.Scheme + "://" + u.Host + ".helper=" + helper}
		env = append(env, "LOCKSTEP_GIT_USER="+a.Username, "LOCKSTEP_GIT_PASSWORD="+a.Password)
	}
	return options, env
}

func (c clone) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	return c.output(ctx, maxListing, input, args...)
}

func (c clone) output(ctx context.Context, limit int, input []byte, args ...string) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout := &boundedBuffer{limit: limit, overflow: func() { stop(cache.ErrLargeTree) }}
	if err := c.stream(ctx, input, stdout, args...); err != nil {
		return nil, err
	}
	return stdout.data, nil
}

func (c clone) stream(ctx context.Context, input []byte, stdout io.Writer, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errSlow)
	defer cancel()
	options, env := c.settings()
	options = append(options, "--git-dir", c.dir, "-c", "core.hooksPath="+os.DevNull, "-c", "gc.auto=0", "-c", "maintenance.auto=false",
		"-c", "fetch.unpackLimit=1", "-c", "core.fsync=none")
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	stderr := &boundedBuffer{limit: 64 << 10, overflow: func() {}}
	cmd.Env, cmd.WaitDelay = slices.Concat(environment(), env, c.env), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, stderr
	var err error
	if cmd.Env, err = c.confined(ctx, cmd.Env); err != nil {
		return err
	}
	err = procgroup.Run(cmd)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("the git program is not on the PATH; install it")
	// A credential cache or a shared ssh connection may outlive git, with its output open.
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return &failure{c.explain(string(stderr.data))}
	}
	return nil
}

// A failure is git's own.
type failure struct{ message string }

func (f *failure) Error() string {
	return fmt.Sprintf("git says %.500q; check the address, and that git can read it without asking for anything", f.message)
}

// says reports a failure of git's that has one of some texts. The empty text stands for any.
func says(err error, texts ...string) bool {
	failed, ok := errors.AsType[*failure](err)
	return ok && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(failed.message, text) })
}

// absent is how git and the forges say that a server has answered, and lacks what was asked for.
var absent = regexp.MustCompile(`(?i)not our ref|unadvertised object|find remote ref|no such remote ref|repository ('.*' )?not found|` +
	`does not appear to be a git repository|could not be found|is this a git repository|returned error: (400|404|410)`)

// isOutage judges the failure of a request to a server.
func isOutage(err error) bool {
	failed, ok := errors.AsType[*failure](err)
	return ok && !absent.MatchString(failed.message) || errors.Is(err, errSlow)
}

func (c clone) explain(stderr string) string {
	stderr = download.WithoutCredentials(stderr)
	if u, err := url.Parse(c.url); err == nil {
		if password, _ := u.User.Password(); password != "" {
			stderr = strings.ReplaceAll(stderr, password, "…")
		}
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(stderr, c.dir, "")) {
		if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, "askpass") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

// fetch takes all history if depth is 0. It stops git when that has written too much, for which it has no setting.
func (c clone) fetch(ctx context.Context, depth int, refspecs ...string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := c.size() + maxFetched
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); c.size() <= limit; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
		stop(errLargeFetch)
	}()
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if depth > 0 {
		args = append(args, "--depth="+strconv.Itoa(depth))
	}
	_, err := c.run(ctx, nil, slices.Concat(args, []string{"--", c.url}, refspecs)...)
	if err != nil {
		c.sweep()
	}
	return err
}

// sweep removes what a git that was killed has left, which would fill the disk or stop the next.
func (c clone) sweep() {
	for _, pattern := range []string{"objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep", "*.lock", "refs/*.lock"} {
		names, _ := fs.Glob(os.DirFS(c.dir), pattern)
		for _, name := range names {
			_ = os.Remove(filepath.Join(c.dir, name))
		}
	}
}

func (c clone) size() (total int64) {
	// Files come and go meanwhile.
	_ = filepath.WalkDir(c.dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

type boundedBuffer struct {
	data     []byte
	limit    int
	full     bool
	overflow func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.full = b.full || len(b.data)+len(p) > b.limit
	if b.full {
		b.overflow()
	} else {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}
