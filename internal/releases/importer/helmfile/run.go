package helmfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxOutput  = 256 << 20
	maxMessage = 600
	runTimeout = 10 * time.Minute
)

// A pass is one way to evaluate an environment.
type pass struct {
	name    string
	environ []string
}

// plumbing has the variables that programs need to run, or that steer helmfile.
var plumbing = regexp.MustCompile(`^(?i:PATH|PATHEXT|HOME|PWD|USER|LOGNAME|TMPDIR|TMP|TEMP|TZ|LANG|SYSTEMROOT|USERPROFILE|` +
	`HELMFILE_(RENDER_YAML|GO_YAML_V3|EXPERIMENTAL|NAMESPACE|KUBE_CONTEXT|ENVIRONMENT|DISABLE_INSECURE_\w+))$`)

func (r *reader) passes(name string) bool {
	return plumbing.MatchString(name) || slices.Contains(r.AllowEnv, name)
}

func (r *reader) getenv(name string) (value string) {
	for _, entry := range r.Environ {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

func (r *reader) openPass() pass { return pass{open, r.Environ} }

// maskedPass leaves out every other variable, since a template may compute a name.
func (r *reader) maskedPass(withheld []string) pass {
	environ := slices.DeleteFunc(slices.Clone(r.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !r.passes(name)
	})
	for _, name := range withheld {
		environ = append(environ, name+"="+variableMarker(name))
	}
	return pass{masked, environ}
}

// build runs "helmfile build" in dir, on stdin if there is any, and returns each file's state.
func (r *reader) build(ctx context.Context, p pass, dir string, stdin []byte, args ...string) ([]*state, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, runTimeout, fmt.Errorf("helmfile did not finish in %s", runTimeout))
	defer cancel()
	args = append([]string{"build", "--no-color", "--log-level=error", "--helm-binary", r.Helm}, args...)
	cmd := exec.CommandContext(ctx, r.program, args...)
	// Before 1.7.1, helmfile still runs the hooks prepare and cleanup, which must not find a cluster.
	cmd.Env = append(slices.Clone(p.environ), standInVariable+"="+p.name, "HELMFILE_DISABLE_HOOKS=true", "HELMFILE_DEBUG=false",
		"HELMFILE_UPGRADE_NOTICE_DISABLED=true", "HELM_PLUGINS="+filepath.Join(r.temp, "plugins"),
		"HELMFILE_CACHE_HOME="+filepath.Join(r.temp, "cache"), "KUBECONFIG="+filepath.Join(r.temp, "kubeconfig"))
	if stdin != nil {
		cmd.Env, cmd.Stdin = append(cmd.Env, "HELMFILE_RENDER_YAML=false"), bytes.NewReader(stdin)
	}
	var stdout, stderr limitedBuffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case stdout.full:
		return nil, fmt.Errorf("helmfile printed more than %d MiB; import fewer releases at a time", maxOutput>>20)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, errors.New("helmfile: " + cmp.Or(r.message(stderr.text.String()), err.Error()))
	}
	return parseStates(stdout.text.Bytes())
}

var (
	errorLine = regexp.MustCompile(`(?m)^(in |err: |Error: |unknown flag|failed ).*(\n +line \d+: .*)?`)
	// The YAML library quotes the start of a value that has the wrong type.
	quotedValue = regexp.MustCompile("(!!\\w+) `[^`]*`")
)

// message picks helmfile's error from what it printed, which may include a whole rendered file.
func (r *reader) message(stderr string) string {
	found := errorLine.FindAllString(stderr, -1)
	if len(found) == 0 {
		found = strings.Split(strings.TrimSpace(stderr), "\n")
	}
	text := quotedValue.ReplaceAllString(found[len(found)-1], "$1")
	entries := slices.SortedFunc(slices.Values(r.Environ), func(a, b string) int { return len(b) - len(a) })
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		_, named := r.scan.variables[name]
		// A short value that no template names would match by chance, and so would a folder.
		if !r.passes(name) && value != "" && (named && len(value) > 2 || len(value) > 7 && !filepath.IsAbs(value)) {
			text = strings.ReplaceAll(text, value, "$"+name)
		}
	}
	text = markedVariable.ReplaceAllString(strings.Join(strings.Fields(text), " "), "$$$1")
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

type limitedBuffer struct {
	text bytes.Buffer
	full bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxOutput {
		b.full = true
		return 0, bytes.ErrTooLarge
	}
	return b.text.Write(data)
}

// A state is one helmfile, with its bases and templates worked in.
type state struct {
	fields
	path string
}

var sourceLine = regexp.MustCompile(`(?m)^---\r?\n#  Source: (.*?)\r?\n`)

func parseStates(output []byte) (states []*state, err error) {
	heads := sourceLine.FindAllSubmatchIndex(output, -1)
	for i, head := range heads {
		end := len(output)
		if i+1 < len(heads) {
			end = heads[i+1][0]
		}
		all, err := documents(output[head[1]:end])
		if err != nil || len(all) != 1 {
			return nil, errors.New("cannot read what helmfile build printed; install helmfile 1 or later")
		}
		states = append(states, &state{all[0], string(output[head[2]:head[3]])})
	}
	return states, nil
}

// file resolves a path as the state's own are.
func (s *state) file(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.path), path)
}
