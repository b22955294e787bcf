package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/bench/releases/simulated"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge/cluster"
	"github.com/lockstep-fleet/lockstep/lease"
	"github.com/lockstep-fleet/lockstep/worker"
)

type fleet struct {
	endpoints []*simulated.Endpoint
	stop      func()
}

// connect returns once the hub has all the workers.
func connect(s *stage.Stage, hub *stage.Hub, o options) (*fleet, error) {
	ctx, cancel := context.WithCancel(s.Ctx)
	var running sync.WaitGroup
	f := &fleet{stop: func() { cancel(); running.Wait() }}
	for i := range o.workers {
		endpoint := simulated.InProcess(workerName(i), o.latency)
		c, err := connector(hub, endpoint)
		if err != nil {
			f.stop()
			return nil, err
		}
		f.endpoints = append(f.endpoints, endpoint)
		running.Go(func() { _ = c.Run(ctx) })
	}
	err := s.Poll(time.Second, 2*time.Minute, "all workers online", func() (bool, error) {
		targets, err := queue.NewClient(hub.Client).Targets(ctx)
		online := 0
		for _, t := range targets {
			if t.Online {
				online++
			}
		}
		return online == o.workers, err
	})
	if err != nil {
		f.stop()
	}
	return f, err
}

func connector(hub *stage.Hub, endpoint *simulated.Endpoint) (*worker.Connector, error) {
	name, silent := endpoint.Name, slog.New(slog.DiscardHandler)
	config := lease.Config{Hubs: []string{hub.URL}, Token: login.Fixed(hub.Token), HTTP: &http.Client{Transport: &http.Transport{}}}
	client, err := hubclient.New(config.Hubs, config.Token, config.HTTP)
	if err != nil {
		return nil, err
	}
	own, err := deploy.Connect(name, &rest.Config{Host: "http://" + name + ".invalid", Transport: endpoint})
	connect := func() (*deploy.Cluster, error) { return own, nil }
	agents := map[string]releases.Agent{name: deploy.NewAgent(deploy.AgentOptions{Connect: connect})}
	return &worker.Connector{Name: name, Hub: config, Log: silent, ReleaseProtocol: deploy.Protocol,
		Bridges:       []worker.BridgeWorker{&cluster.Bridge{Targets: map[string]cluster.Target{name: {Connect: connect}}}},
		ServeReleases: (&queue.Worker{Hub: client, Name: name, Agents: agents, Log: silent}).Run}, err
}

// check fails unless every endpoint has each release at a version, with its own values.
func (f *fleet) check(o options, version int) error {
	for i, e := range f.endpoints {
		for release := range o.releases {
			for path, want := range map[string]string{
				"/api/v1/namespaces/%s/configmaps/%[1]s":        fmt.Sprintf(`"site":"site-%d","version":"%d"`, i, version),
				"/apis/apps/v1/namespaces/%s/deployments/%[1]s": fmt.Sprintf(`"image":"app:%d"`, version),
			} {
				path = fmt.Sprintf(path, releaseName(release))
				if got, err := e.Read(path); err != nil {
					return fmt.Errorf("%s: %s: %w", e.Name, path, err)
				} else if !bytes.Contains(got, []byte(want)) {
					return fmt.Errorf("%s: %s lacks %s", e.Name, path, want)
				}
			}
		}
	}
	return nil
}
