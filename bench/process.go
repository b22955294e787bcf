package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// command prepares a program with a private home, so that its caches last
// between steps and the caller's settings and plugins do not reach it.
func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.programs[program], args...)
	cmd.Dir = r.dir
	home := filepath.Join(r.dir, "home")
	cmd.Env = []string{"KUBECONFIG=" + r.kubeconfig()}
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"} {
		cmd.Env = append(cmd.Env, name+"="+home)
	}
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		cmd.Env = append(cmd.Env, name+"="+r.dir)
	}
	for _, name := range []string{"PATH", "USER"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	return cmd
}

// runProgram measures a contender's program through the launcher.
func (r *rig) runProgram(ctx context.Context, c contender, s step, namespace string, flags ...string) (m sample, err error) {
	// A file, since draining a pipe would compete with the program for a core.
	output, err := os.CreateTemp(r.dir, "output-")
	if err != nil {
		return m, err
	}
	defer func() { _ = output.Close() }()

	cmd := r.command(ctx, "launch", slices.Concat([]string{r.programs[c.program]}, c.args(s), []string{"-n", namespace}, flags)...)
	var usage bytes.Buffer
	cmd.Stdout, cmd.Stderr = &usage, output
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return m, err
	}
	// Killing the launcher would orphan the program; this makes it end both.
	cmd.Cancel = stdin.Close
	if err := cmd.Run(); err != nil {
		text, _ := os.ReadFile(output.Name())
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		return m, fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-20):], "\n"))
	}
	err = json.Unmarshal(usage.Bytes(), &m)
	return m, err
}
