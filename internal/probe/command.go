package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/procgroup"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const (
	maxTailLines = 10
	// outputGrace bounds the wait for a child that keeps the output open.
	outputGrace = 500 * time.Millisecond
)

// Command passes if a program exits with status 0.
type Command struct {
	// Argv is run without a shell. Only known variables are replaced in it.
	Argv []string `json:"argv"`
	// Dir is where it runs, and what a relative Argv[0] with a slash is under.
	Dir string `json:"-"`
	// Env holds NAME=VALUE entries to add to Lockstep's own environment.
	Env []string `json:"-"`
	// Foreign keeps Lockstep's own variables from it, such as a worker's token.
	Foreign bool `json:"-"`
}

// Key depends on every variable, since the program can read them all.
func (c Command) Key(vars Vars) string { return key(c, vars) }

// Run leaves nothing of the program's process group behind.
func (c Command) Run(ctx context.Context, vars Vars) error {
	if len(c.Argv) == 0 {
		return errors.New("the command is empty; name a program")
	}
	argv := make([]string, len(c.Argv))
	for i, arg := range c.Argv {
		var err error
		if argv[i], err = expand(arg, Known, vars.value); err != nil {
			return fmt.Errorf("%s cannot start: %w", c.Argv[0], err)
		}
	}
	var output procgroup.Tail
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Dir, &output, &output, outputGrace
	inherited := slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return c.Foreign && strings.HasPrefix(entry, "LOCKSTEP_") })
	cmd.Env = slices.Concat(withVars(inherited, vars), c.Env)
	err := procgroup.Run(cmd)

	// Arguments are left out of messages, as they may hold a token.
	program := term.Escape(argv[0])
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s %w%s", program, interrupted(ctx), quoteTail(output))
	case exited:
		return fmt.Errorf("%s failed (%w)%s", program, err, quoteTail(output))
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%s cannot start: permission denied; make it executable", program)
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("%s cannot start: %w; check its path and, in a script, the #! line", program, err)
}

var notInName = regexp.MustCompile(`[^A-Z0-9]`)

func withVars(env []string, vars Vars) []string {
	// Under another Lockstep's check, its cluster's labels would show through.
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "LOCKSTEP_LABEL_") })
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		word := name
		if label, ok := strings.CutPrefix(name, "labels."); ok {
			word = "label_" + label
		}
		env = append(env, "LOCKSTEP_"+notInName.ReplaceAllString(strings.ToUpper(word), "_")+"="+vars[name])
	}
	return env
}

// quoteTail returns the tail as the end of a message.
func quoteTail(t procgroup.Tail) string {
	text := strings.TrimSpace(strings.ReplaceAll(string(t.Text), "\r\n", "\n"))
	if text == "" {
		return ""
	}
	lines := strings.Split(term.Escape(text), "\n")
	if t.Cut || len(lines) > maxTailLines {
		lines = lines[max(len(lines)-maxTailLines, 0):]
		lines[0] = "…" + lines[0]
	}
	if len(lines) == 1 {
		return ": " + lines[0]
	}
	return ":\n  " + strings.Join(lines, "\n  ")
}
