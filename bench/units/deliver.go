package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
)

// deliver gives each contender a new cluster. Lockstep's time includes making the
// units, and ends when all are healthy. Helm does not wait for health.
func (r *rig) deliver() error {
	ours, err := r.onCluster(r.applyAll)
	if r.note(fmt.Sprintf("%d units made, applied and healthy", r.units), seconds(ours), ""); err != nil || r.noHelm {
		return err
	}
	theirs, err := r.onCluster(r.installAll)
	r.note(fmt.Sprintf("`helm install` of %d, four at a time", r.units), seconds(theirs), "")
	r.note("Times faster than Helm", markdown.Number(theirs.Seconds()/ours.Seconds(), 1), "5 or more")
	return err
}

func (r *rig) onCluster(measure func(kubeconfig string) (time.Duration, error)) (time.Duration, error) {
	box, err := sandbox.Start(r.ctx, sandbox.Options{})
	if err != nil {
		return 0, err
	}
	took, err := measure(box.Kubeconfig())
	return took, errors.Join(err, box.Stop())
}

func (r *rig) applyAll(kubeconfig string) (time.Duration, error) {
	process, err := child.Start(r.command(r.lockstep, "worker", "bench", "--kubeconfig", kubeconfig), filepath.Join(r.dir, "worker.log"))
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	if err := r.until(func() error { return r.ask("PATCH /targets", object{"name": "sandbox"}) }); err != nil {
		return 0, err
	}
	start := time.Now()
	if err = r.create(r.units, "sandbox"); err == nil {
		_, err = r.timed("ApplyCompleted", r.units, r.lockstep, "unit", "apply", "--space", "bench", "--wait")
	}
	return time.Since(start), err
}

func (r *rig) installAll(kubeconfig string) (time.Duration, error) {
	chart := filepath.Join(r.dir, "chart")
	template := strings.NewReplacer("NAME", "{{ .Release.Name }}", "TAG", "v1").Replace(manifest)
	if err := errors.Join(os.MkdirAll(filepath.Join(chart, "templates"), 0o700), os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(template), 0o600),
		os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600)); err != nil {
		return 0, err
	}
	start := time.Now()
	err := r.each(r.units, 4, func(i int) error {
		_, err := r.timed("STATUS: deployed", 1, "helm", "install", fmt.Sprint("app-", i), chart, "--kubeconfig", kubeconfig)
		return err
	})
	return time.Since(start), err
}
