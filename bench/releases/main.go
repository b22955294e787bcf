// Releases measures Lockstep against Helm, helmfile, kubectl and a bare HTTP client, and prints the results
// as Markdown. Run it from the checkout, with those programs on PATH:
//
//	go run ./bench/releases
//	go run ./bench/releases -only lockstep,helm -runs 5 -scale=false
//	go run ./bench/releases -part chart -chart ../charts/kube-prometheus-stack
//	go run ./bench/releases -part fleet -objects 200
//	go run ./bench/releases -part simulated -endpoints 100,300
//	go run ./bench/releases -part stack
//	go run ./bench/releases -part platform -endpoints 20
//	go run ./bench/releases -part follow -commits 50
//
// It also fails when a contender leaves the wrong objects. Of Lockstep it may import only the
// sandbox, so that the product is measured as a user runs it, and is checked by code that it does
// not share.
//
// Each contender gets the same YAML in a fresh namespace of one cluster, after a small untimed install. A step
// starts once the server's request counter has stood still for a second. That counter gives the requests, so no
// proxy is in the timed path. The bare client sends 32 requests at a time from encoded bodies. It can lose to
// --detach, which writes Deployments last and so returns before much of the controllers' work. An install grows
// faster than its size, as the API server counts every allocated address each time it allocates one.
//
// The chart's upgrade adds a pod annotation. Its values fix Grafana's password, and supply the Secret that its
// hook would create. No operator runs, so a rule spares Lockstep the wait for the Prometheus and the
// Alertmanager, which Helm does not make either. Of simulated endpoints, a hundredth are a canary wave, the
// upgrade changes every object, and the containers have a readiness probe, so that nothing settles.
//
// A stack's releases each have a chart of their own, and stand in four levels, where each needs two of the level
// before. Its upgrade changes every object of every tenth release. helmfile runs four Helms at once, which wait
// for health. A platform is such a stack on simulated endpoints.
//
// A follower has such a stack on two clusters, from a repository that git serves over HTTP. Each commit changes a
// ConfigMap of one release. A push is timed from its webhook, and drift from the edit, until the first cluster has
// the right value. If flux, source-controller and kustomize-controller are on PATH, those controllers then get the
// same objects as plain manifests, in one cluster, with a Kustomization for each release. Their webhook is the
// annotation that Flux's receiver would write.
package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
)

func main() {
	var o options
	o.declare(flag.CommandLine)
	stage.Main(func(s *stage.Stage) error {
		if err := o.complete(flag.CommandLine); err != nil {
			return err
		}
		r, err := newRig(s, o.contenders)
		if err != nil {
			return err
		}
		// A failure must not discard what is already measured.
		report, err := parts[o.part].run(r, o)
		fmt.Print(report)
		return err
	})
}

func (r *rig) runObjects(o options) (string, error) {
	if err := r.startClusters(o.contenders, "sandbox"); err != nil {
		return "", err
	}
	base, err := r.measureGenerated(o.objects, o.contenders, o.runs)
	var large results
	if o.scale && r.Ctx.Err() == nil {
		var largeErr error
		large, largeErr = r.measureGenerated(scaleFactor*o.objects, o.among(lockstepApply), o.runs)
		err = errors.Join(err, largeErr)
	}
	return objectsReport(o, base, large), err
}

func (r *rig) measureGenerated(objects int, who []contender, runs int) (results, error) {
	w, err := generate(r.Dir, objects)
	if err != nil {
		return nil, err
	}
	return r.measure(w, who, runs)
}
