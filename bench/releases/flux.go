package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
)

const (
	fluxNamespace  = "flux"
	gitRepository  = "/apis/source.toolkit.fluxcd.io/v1/namespaces/" + fluxNamespace + "/gitrepositories/platform?fieldManager=bench"
	kustomizations = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/" + fluxNamespace + "/kustomizations"
)

// measureFlux returns nil if Flux's programs are not there.
func (r *rig) measureFlux(o options) (*followed, error) {
	for _, name := range []string{"flux", "source-controller", "kustomize-controller"} {
		var err error
		if r.programs[name], err = stage.Find(name); err != nil {
			log.Printf("Flux is left out: %v", err)
			return nil, nil
		}
	}
	repo, err := r.plainRepository(o.releases)
	if err != nil {
		return nil, err
	}
	stop, err := repo.serve()
	defer stop()
	kubeconfig, writes, noProxy := r.counted()
	if err := errors.Join(err, noProxy); err != nil {
		return nil, err
	}
	controllers, err := r.startFlux(kubeconfig)
	if err != nil {
		return nil, err
	}
	admin := r.clusters[0].admin
	announce := func() error {
		_, err := admin.do(http.MethodPatch, gitRepository, fmt.Appendf(nil, `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository,
metadata: {name: platform, annotations: {reconcile.fluxcd.io/requestedAt: c%d}}, spec: {url: %q, interval: 1m, ref: {branch: main}}}`,
			repo.commits, repo.url))
		return err
	}
	applied := func(id string) error {
		return r.Poll(250*time.Millisecond, 10*time.Minute, "Flux to apply "+id, func() (bool, error) {
			list, err := admin.get(kustomizations)
			return bytes.Count(list, []byte(`"lastAppliedRevision":"main@sha1:`+id)) == len(repo.members), err
		})
	}
	err = errors.Join(announce(), each(r, repo.members, func(m member) error {
		_, err := admin.do(http.MethodPost, kustomizations, fmt.Appendf(nil, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
metadata: {name: %s},
spec: {interval: 10m, prune: true, path: ./%[1]s, targetNamespace: %s, sourceRef: {kind: GitRepository, name: platform}}}`,
			m.name, fluxNamespace))
		return err
	}))
	if err := errors.Join(err, applied("")); err != nil {
		return nil, err
	}
	f := &followed{}
	for range followSamples {
		m, id, err := repo.commit()
		if err != nil {
			return nil, err
		}
		took, err := repo.timeMark(m, announce)
		if err := errors.Join(err, applied(id), r.Sleep(time.Second)); err != nil {
			return nil, err
		}
		f.pushes = append(f.pushes, took)
	}
	f.idleWrites, err = r.idleWrites(writes)
	for _, process := range controllers {
		f.mib += stage.MiB(process.PID(), stage.Resident)
	}
	return f, err
}

// plainRepository has a folder of manifests for each release of the stack.
func (r *rig) plainRepository(releases int) (*repository, error) {
	w, err := generateStack(filepath.Join(r.Dir, "unused"), releases, false)
	if err != nil {
		return nil, err
	}
	repo := &repository{rig: r, dir: filepath.Join(r.Dir, "plain"), namespace: fluxNamespace, members: w[0].members}
	repo.mark = func(m member) string { return filepath.Join(repo.dir, m.name, "mark.yaml") }
	for _, m := range repo.members {
		var manifests []string
		for _, o := range m.objects {
			manifests = append(manifests, o.yaml)
		}
		dir := filepath.Join(repo.dir, m.name)
		err = errors.Join(err, os.MkdirAll(dir, 0o700),
			os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(strings.Join(manifests, "\n---\n")), 0o600))
	}
	return repo, err
}

// startFlux installs the CRDs in the first cluster, and runs the controllers beside it, on loopback.
func (r *rig) startFlux(kubeconfig string) (controllers []*child.Process, _ error) {
	_, manifests, err := r.Time(r.programs["flux"], "install", "--export", "--components=source-controller,kustomize-controller")
	if err != nil {
		return nil, err
	}
	admin := r.clusters[0].admin
	_, err = admin.do(http.MethodPost, "/api/v1/namespaces", []byte("{apiVersion: v1, kind: Namespace, metadata: {name: "+fluxNamespace+"}}"))
	for document := range bytes.SplitSeq(manifests, []byte("\n---\n")) {
		if err == nil && bytes.Contains(document, []byte("\nkind: CustomResourceDefinition")) {
			_, err = admin.do(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", document)
		}
	}
	artifacts := filepath.Join(r.Dir, "artifacts")
	storage, noAddress := stage.FreeAddress()
	if err := errors.Join(err, noAddress, os.Mkdir(artifacts, 0o700), r.Sleep(3*time.Second)); err != nil {
		return nil, err
	}
	for name, flags := range map[string][]string{
		"source-controller":    {"--storage-path", artifacts, "--storage-addr", storage, "--storage-adv-addr", storage},
		"kustomize-controller": nil,
	} {
		cmd := r.Command(r.programs[name], append(flags, "--metrics-addr=0", "--health-addr=0")...)
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
		process, err := r.Start(name, "Starting workers", cmd)
		if err != nil {
			return nil, err
		}
		controllers = append(controllers, process)
	}
	return controllers, nil
}
