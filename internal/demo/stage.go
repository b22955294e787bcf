package demo

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const (
	pollInterval = 50 * time.Millisecond
	timeout      = time.Minute
)

// A stage is where a demo types its commands.
type stage struct {
	*command.Env
	kubeconfig string
}

// An act is one part of a demo.
type act func(context.Context) error

func play(ctx context.Context, acts ...act) error {
	for _, next := range acts {
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A step is run as a user would type it, and must exit as stated.
type step struct {
	say, command string
	exit         int
	// killAt, if set, is the output at which the command's process is killed.
	killAt string
}

var shellWord = regexp.MustCompile(`"[^"]*"|\S+`)

// splitWords splits a command at spaces, but for those in double quotes.
func splitWords(command string) (args []string) {
	for _, word := range shellWord.FindAllString(command, -1) {
		args = append(args, strings.Trim(word, `"`))
	}
	return args
}

// words gives the arguments of one of Lockstep's commands.
func (s stage) words(command string, more ...string) []string {
	return append(append(splitWords(command), more...), "--kubeconfig", s.kubeconfig)
}

func (s stage) say(text string) {
	s.Out.Line(term.Plain, "")
	if text != "" {
		s.Out.Line(term.Bold, "# %s", text)
	}
}

// showFrom prints a file from the first line that has a prefix.
func (s stage) showFrom(say, file, prefix string) act {
	return func(context.Context) error {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		s.say(say)
		_, rest, _ := strings.Cut(string(text), "\n"+prefix)
		for line := range strings.Lines(prefix + rest) {
			s.Out.Line(term.Plain, "%s", strings.TrimSuffix(line, "\n"))
		}
		return nil
	}
}

// edit replaces each old text in a file with the new one after it, and shows the lines that change.
func (s stage) edit(say, file string, oldNew ...string) act {
	return func(context.Context) error {
		before, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		s.say(say)
		s.Out.Line(term.Cyan, "$ $EDITOR %s", file)
		replacer := strings.NewReplacer(oldNew...)
		for line := range strings.SplitSeq(string(before), "\n") {
			if edited := replacer.Replace(line); edited != line {
				s.Out.Line(term.Red, "-%s", line)
				s.Out.Line(term.Green, "+%s", edited)
			}
		}
		return os.WriteFile(file, []byte(replacer.Replace(string(before))), 0o600)
	}
}

// step runs a command that must succeed.
func (s stage) step(say, command string) act { return s.run(step{say: say, command: command}) }

func (s stage) run(steps ...step) act {
	return func(ctx context.Context) (err error) {
		for _, step := range steps {
			s.say(step.say)
			s.Out.Line(term.Cyan, "$ lockstep %s", step.command)
			args := s.words(step.command)
			if step.killAt != "" {
				err = s.runAndKill(ctx, args, step.killAt)
			} else if exit := s.Sub(s.In, s.Out, s.Log).Run(ctx, args); exit != step.exit {
				err = fmt.Errorf("that step should have exited with %d, not %d", step.exit, exit)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				return err
			}
		}
		return nil
	}
}

// runAndKill shows a process's progress up to a line that has the text, and then
// ends it in a way that it cannot catch.
func (s stage) runAndKill(ctx context.Context, args []string, text string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, args...)
	// Colours from the child would be shown as escapes.
	child.Env = append(os.Environ(), "NO_COLOR=1")
	progress, err := child.StderrPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	reached := false
	for lines := bufio.NewScanner(progress); !reached && lines.Scan(); {
		s.Log.Line(term.Plain, "%s", lines.Text())
		reached = strings.Contains(lines.Text(), text)
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if !reached {
		return fmt.Errorf("that step ended before it could be killed (%s)", child.ProcessState)
	}
	s.Out.Line(term.Cyan, "$ kill -9 %d", child.Process.Pid)
	return nil
}

// quietly runs a command that is not shown, and returns what it printed.
func (s stage) quietly(ctx context.Context, command string, more ...string) (string, error) {
	var out strings.Builder
	w := term.NewPlainWriter(&out)
	err := s.Sub(s.In, w, w).Execute(ctx, s.words(command, more...))
	return out.String(), err
}

// shows waits until a command prints a text.
func (s stage) shows(command, text string) act {
	return func(ctx context.Context) error {
		return await(ctx, fmt.Sprintf("`lockstep %s` to show %q", command, text), func() bool {
			out, _ := s.quietly(ctx, command)
			return strings.Contains(out, text)
		})
	}
}

func await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up waiting for %s", what))
	defer cancel()
	return retry.Until(ctx, 2*pollInterval, holds)
}
