// Package sandbox runs real Kubernetes control planes on loopback, without
// Docker or root, and plays their node. It serves the demo, the tests and
// `lockstep sandbox`.
//
// It may import client-go and its own sub-packages, and nothing else of
// Lockstep: what it reports must not depend on the code that is tested on it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/programs"
)

type Options struct {
	// Dir holds its files, and must be absent, empty or an earlier sandbox's.
	// The default is a temporary folder for Start, and DefaultDir elsewhere.
	Dir string
	// Clusters names the clusters. The default is one, "sandbox".
	Clusters []string
	// RealTimings makes the node as slow as a real kubelet, and has it report every step.
	RealTimings bool
	// GuestServices gives Services addresses outside loopback, for the pods of a guest.
	GuestServices bool
	// Frugal saves a tenth of the processor's time, for tests. It takes more memory, and the API server limits no client.
	Frugal bool
	// Admission, if set, is the API server's AdmissionConfiguration, in YAML.
	Admission string
	// Progress, if set, receives lines for a person, one call at a time.
	Progress func(line string)
	// Companions, if set, is called by Serve once the clusters are up, to start what
	// runs beside them. It gets a folder of its own, and returns variables for Env.
	Companions func(ctx context.Context, s *Sandbox, dir string) (env map[string]string, stop func(), err error)
}

// complete checks the options, and fills in the defaults other than Dir.
func (o Options) complete() (Options, error) {
	if !child.Supported {
		return o, child.ErrUnsupported
	}
	if len(o.Clusters) == 0 {
		o.Clusters = []string{"sandbox"}
	}
	for i, name := range o.Clusters {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return o, fmt.Errorf("%q cannot name a cluster: use up to 63 lower-case letters, digits and inner hyphens", name)
		}
		if slices.Contains(o.Clusters[:i], name) {
			return o, fmt.Errorf("cluster %q is named twice: give each a name of its own", name)
		}
	}
	var mu sync.Mutex
	show := o.Progress
	o.Progress = func(line string) {
		if show != nil {
			mu.Lock()
			defer mu.Unlock()
			show(line)
		}
	}
	return o, nil
}

// A Sandbox is a set of running clusters.
type Sandbox struct {
	folder   *folder
	clusters []*cluster
	stopOnce sync.Once
	stopErr  error
}

// Start runs a sandbox that lasts until Stop, or the end of this process. It
// returns when controllers run and pods can be created in the default
// namespace. The context bounds only the start.
func Start(ctx context.Context, o Options) (*Sandbox, error) {
	o, err := o.complete()
	if err != nil {
		return nil, err
	}
	f, err := claimFolder(o.Dir)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{folder: f}
	if err := s.start(ctx, o); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, o Options) error {
	paths, err := programs.Find(ctx, o.Progress)
	if err != nil {
		return err
	}
	o.Progress("Starting " + strings.Join(o.Clusters, ", "))
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range o.Clusters {
		c := &cluster{name: name, dir: s.folder.cluster(name), programs: paths, options: o}
		s.clusters = append(s.clusters, c)
		group.Go(func() error {
			if err := c.start(ctx); err != nil {
				return fmt.Errorf("start cluster %s: %w", name, err)
			}
			o.Progress(fmt.Sprintf("Cluster %s is ready at %s", name, c.admin.Host))
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return WriteKubeconfig(s.Kubeconfig(), s.Clusters(), s.Config)
}

// Kubeconfig returns the path of a file with an administrator's context for each
// cluster, named for it. The first is current.
func (s *Sandbox) Kubeconfig() string { return s.folder.kubeconfig() }

func (s *Sandbox) Clusters() []string {
	names := make([]string, len(s.clusters))
	for i, c := range s.clusters {
		names[i] = c.name
	}
	return names
}

// Config returns an administrator's configuration, without a client-side rate
// limit, that the caller may change. The empty name means the first cluster. It
// panics if there is no such cluster.
func (s *Sandbox) Config(cluster string) *rest.Config {
	return rest.CopyConfig(s.cluster(cluster).admin)
}

// Route sends what the API server addresses to a port of a Service to
// loopbackAddr, an IP address and port, until undo is called. The Service need
// not exist yet, and needs no pods. It panics if there is no such cluster.
func (s *Sandbox) Route(cluster, namespace, service string, port int, loopbackAddr string) (undo func()) {
	c := s.cluster(cluster)
	withdraw := c.node.Route(namespace, service, int32(port), loopbackAddr)
	return sync.OnceFunc(func() {
		withdraw()
		c.proxy.Disconnect(loopbackAddr)
	})
}

// Stop ends every process and removes the sandbox's files. It may be called again.
func (s *Sandbox) Stop() error {
	s.stopOnce.Do(func() {
		s.halt()
		s.stopErr = s.folder.remove()
	})
	return s.stopErr
}

func (s *Sandbox) halt() {
	var wg sync.WaitGroup
	for _, c := range s.clusters {
		wg.Go(c.stop)
	}
	wg.Wait()
}

func (s *Sandbox) cluster(name string) *cluster {
	for _, c := range s.clusters {
		if name == "" || name == c.name {
			return c
		}
	}
	panic(fmt.Sprintf("sandbox: no cluster is named %q", name))
}
