package kustomize

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// gathering is the state of a reading that builds nothing, and is only for the record that its disk keeps.
type gathering struct {
	// unsure is set if Kustomize may read a file that no entry was seen to name.
	unsure bool
}

// Gather has the builder's disk record all that [Builder.Read] would read. It decrypts
// nothing, and leaves the source's faults for that to find.
func (b Builder) Gather(ctx context.Context, location string) error {
	k, err := b.top(ctx, location)
	if err != nil {
		return err
	}
	return k.gather()
}

// GatherPass is Gather for [Builder.Patch].
func (b Builder) GatherPass(ctx context.Context, pass Pass) error {
	if pass.Edits == nil && b.isPatchFile(pass.Location) {
		_, _ = (&yaml.Budget{Disk: b.Disk}).Read(ctx, pass.Location, nil) // The record has the failure.
		return nil
	}
	if p, err := b.choosePatcher(ctx, nil, pass, nil); err == nil {
		k := p.files()
		k.give(new(givenObjects))
		return k.gather()
	}
	return nil // With the record, Patch fails in the same way.
}

// gather follows the entries itself. Without the encrypted values, a build could fail before it has read all.
func (k *buildFiles) gather() error {
	if runtime.GOOS == "windows" {
		return fmt.Errorf("%s: Kustomize's input cannot be sent to a worker from Windows; run the command on Linux or macOS", k.dir)
	}
	k.sealed, k.gathering = true, new(gathering)
	files := newOffline(k, k)
	type reading struct {
		path string
		use  fileUse
	}
	seen := map[reading]bool{}
	k.referenced = []string{k.root}
	for i := 0; i < len(k.referenced) && k.budget.Err(k.ctx) == nil; i++ {
		path := k.referenced[i]
		this := reading{path, k.uses[path]}
		if seen[this] {
			continue
		}
		seen[this] = true
		if folder, _ := k.disk.IsFolder(path); folder || path == k.root {
			for _, name := range yaml.KustomizationNames {
				k.gatherFile(files, path, filepath.Join(path, name))
			}
		} else {
			k.gatherFile(files, this.use.dir, path)
		}
	}
	if err := k.budget.Err(k.ctx); err != nil {
		return err
	}
	if k.gathering.unsure && k.unsendable == nil {
		k.budget = k.newBudget()
		_, _ = k.kustomize(k)
	}
	return cmp.Or(context.Cause(k.ctx), k.unsendable)
}

// gatherFile has Kustomize's restriction, so that nothing is sent that it would refuse to read.
func (k *buildFiles) gatherFile(files *offline, dir, path string) {
	in, name, err := files.CleanedAbs(path)
	if err != nil || name == "" {
		return
	}
	if below, _ := filepath.Rel(dir, in.Join(name)); k.unrestricted || filepath.IsLocal(below) {
		_, _ = files.ReadFile(in.Join(name))
	}
}

// hasLogin matches a URL with a password, or with a token in place of a user.
var hasLogin = regexp.MustCompile(`(?i)https?://[^/\s]*@|://[^/\s]*:[^/\s]*@`).MatchString

// checkSendable looks at a field that is about to be learnt from.
func (k *buildFiles) checkSendable(file string, field textfile.Value, entry *textfile.Value) {
	if k.gathering == nil {
		return
	}
	if fieldRoles[field.Key] == 0 && !slices.Contains(nestingFields, field.Key) {
		k.gathering.unsure = k.gathering.unsure || namesFiles(field.Key) || slices.ContainsFunc(nestingFields, equalFold(field.Key))
		return
	}
	mayBeInline := fieldRoles[field.Key] == asConfiguration && field.Key != "path"
	if !mayBeInline && strings.Contains(entry.Text, sops.Sealed) {
		_ = k.refuseToSend(file, entry.Line, "this path is encrypted, so its file cannot be sent to a worker; leave the path in the clear")
	} else if !strings.ContainsAny(entry.Text, "\n ") {
		k.checkLogin(file, entry.Line, entry.Text)
	}
}

func (k *buildFiles) checkLogin(file string, line int, address string) {
	if k.gathering != nil && hasLogin(address) {
		_ = k.refuseToSend(file, line, "this address has credentials, and the file would take them to a worker; "+
			"keep them in Git's or Helm's own settings")
	}
}

// refuseToSend keeps the first refusal, which fails the gathering when it ends.
func (k *buildFiles) refuseToSend(file string, line int, cause string) error {
	if k.unsendable == nil {
		k.unsendable = textfile.Faults{{File: file, Line: line, Cause: cause}}
	}
	return k.unsendable
}
