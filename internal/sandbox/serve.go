package sandbox

import (
	"context"
	"errors"
	"fmt"
)

// Serve runs a sandbox until ctx ends or Down is called, then removes its files.
// If one of its programs dies, it stops the rest and fails, and leaves the logs
// for Down to remove.
func Serve(ctx context.Context, o Options) error {
	o, up := takeOrder(o)
	err := serve(ctx, o, func() { up.finish(nil) })
	if err != nil {
		up.finish(err)
	}
	return err
}

func serve(ctx context.Context, o Options, ready func()) error {
	o, err := o.complete()
	if err != nil {
		return err
	}
	if o.Dir == "" {
		if o.Dir, err = DefaultDir(); err != nil {
			return err
		}
	}
	f, err := claimFolder(o.Dir)
	if err != nil {
		return err
	}
	s := &Sandbox{folder: f}

	// Down must work from the first moment, since a build can take minutes.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	control, err := f.listen(func() { stop(errors.New("the sandbox was told to stop")) })
	if err != nil {
		return errors.Join(err, s.Stop())
	}
	defer func() { _ = control.Close() }()

	if err := s.start(ctx, o); err != nil {
		return errors.Join(err, s.Stop())
	}
	ready()
	if err := s.watchPrograms(ctx); err != nil {
		s.halt()
		return errors.Join(err, f.lock.Close())
	}
	return s.Stop()
}

// watchPrograms returns an error when a program dies, or nil when ctx ends.
func (s *Sandbox) watchPrograms(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	died := make(chan error)
	for _, c := range s.clusters {
		for _, p := range c.processes {
			go func() {
				select {
				case <-ctx.Done():
					return
				case <-p.Done():
				}
				select {
				case <-ctx.Done():
				case died <- fmt.Errorf("cluster %s stopped: %w", c.name, p.Failure(p.name)):
				}
			}()
		}
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-died:
		return err
	}
}
