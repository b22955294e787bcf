package main

import (
	"context"
	"fmt"
	"log"
	"time"
)

// warm takes each contender through a small workload, untimed. That fills its
// discovery and OpenAPI caches, and the API server's own.
func (r *rig) warm(ctx context.Context, who []contender) error {
	log.Print("Warming caches")
	w, err := generate(r.dir, 20)
	if err != nil {
		return err
	}
	var namespaces []string
	for _, c := range who {
		namespace, err := r.createNamespace(ctx)
		if err != nil {
			return err
		}
		namespaces = append(namespaces, namespace)
		for _, s := range w {
			if _, err := r.take(ctx, c, s, namespace); err != nil {
				return fmt.Errorf("warming %s (%s): %w", c.name, s.row, err)
			}
		}
	}
	return concurrently(ctx, namespaces, func(ctx context.Context, namespace string) error {
		return r.removeNamespace(ctx, namespace, w)
	})
}

func (r *rig) measure(ctx context.Context, w workload, who []contender, runs int) (results, error) {
	all := results{}
	for run := range runs {
		for _, c := range rotate(who, run) {
			namespace, err := r.createNamespace(ctx)
			if err != nil {
				return nil, err
			}
			for _, s := range w {
				what := fmt.Sprintf("%s on %s, run %d of %d (%s)", c.name, s.subject(), run+1, runs, s.row)
				m, err := r.measureStep(ctx, c, s, namespace)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", what, err)
				}
				log.Printf("%s: %s, %.0f requests", what, m.Wall.Round(time.Millisecond), m.requests)
				at := cell{c.name, s.row}
				all[at] = append(all[at], m)
			}
			if w[0].objects == nil {
				if err := r.removeChart(ctx, c, namespace); err != nil {
					return nil, err
				}
			}
			if err := r.removeNamespace(ctx, namespace, w); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (r *rig) measureStep(ctx context.Context, c contender, s step, namespace string) (sample, error) {
	before, err := r.settle(ctx)
	if err != nil {
		return sample{}, err
	}
	m, err := r.take(ctx, c, s, namespace)
	if err != nil {
		return m, err
	}
	// The check comes first, so that a contender that returns early gets no grace.
	if err := r.check(ctx, s, namespace); err != nil {
		return m, err
	}
	after, err := r.counters(ctx)
	m.requests = after.contender - before.contender
	return m, err
}

func (r *rig) take(ctx context.Context, c contender, s step, namespace string) (sample, error) {
	if c.program == "" {
		return r.runBare(ctx, s, namespace)
	}
	if len(r.clusters) > 1 {
		return r.runOnFleet(ctx, c, s, namespace)
	}
	return r.runProgram(ctx, c, s, namespace)
}
