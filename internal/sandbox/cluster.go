package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/child"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/egress"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/node"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/operator"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/programs"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/socket"
)

// A cluster is three child processes, with a node, an operator and a proxy in this one.
type cluster struct {
	name     string
	dir      string
	programs programs.Paths
	options  Options

	admin     *rest.Config
	node      *node.Node
	operator  *operator.Operator
	proxy     *egress.Proxy
	processes []process // in order of start
}

type process struct {
	name string
	*child.Process
}

// start leaves what it has started running if it fails; the caller stops it.
func (c *cluster) start(ctx context.Context) error {
	// The API server cannot be handed a listener, so another process can take its
	// port between our choosing and its binding.
	for attempt := 1; ; attempt++ {
		port, err := socket.FreePort()
		if err != nil {
			return err
		}
		err = c.startOn(ctx, port)
		if err == nil || attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			return err
		}
		c.stop()
		if err := os.RemoveAll(c.dir); err != nil {
			return err
		}
	}
}

func (c *cluster) startOn(ctx context.Context, port int) error {
	if err := c.prepare(port); err != nil {
		return err
	}
	// The API server backs off for a second if etcd is not there at its first try.
	if err := c.run(ctx, programs.Etcd, etcdFlags(), c.etcdListens); err != nil {
		return err
	}
	if err := c.run(ctx, programs.APIServer, apiServerFlags(port, c.options), c.serves(apiServerReady...)); err != nil {
		return err
	}
	if err := c.node.Start(ctx); err != nil {
		return fmt.Errorf("start the node: %w", err)
	}
	var err error
	c.operator, err = operator.Start(c.admin, c.log("simulated-operator"))
	if err != nil {
		return fmt.Errorf("start the simulated operator: %w", err)
	}
	return c.run(ctx, programs.ControllerManager, controllerManagerFlags(), c.serves(controllersReady...))
}

// prepare makes all that must exist before the API server does.
func (c *cluster) prepare(port int) error {
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return err
	}
	creds, err := issueCredentials(c.dir)
	if err != nil {
		return err
	}
	host := fmt.Sprintf("https://127.0.0.1:%d", port)
	c.admin = creds.config(host, creds.admin)
	if err := errors.Join(
		os.WriteFile(filepath.Join(c.dir, egressFile), []byte(egressSelector), 0o600),
		os.WriteFile(filepath.Join(c.dir, admissionFile), []byte(c.options.Admission), 0o600),
		WriteKubeconfig(filepath.Join(c.dir, controllersKubeconfig), []string{c.name},
			func(string) *rest.Config { return creds.config(host, creds.controllers) }),
	); err != nil {
		return err
	}
	c.node, err = node.New(node.Config{
		API: creds.config(host, creds.node), TLS: creds.logs, Dir: filepath.Join(c.dir, "node"), RealTimings: c.options.RealTimings,
	})
	if err != nil {
		return err
	}
	listener, err := socket.Listen(filepath.Join(c.dir, egressSocket))
	if err != nil {
		return err
	}
	c.proxy = egress.Serve(listener, c.node.Resolve)
	return nil
}

// run starts a program, and waits until ready returns nil.
func (c *cluster) run(ctx context.Context, name string, flags []string, ready func(context.Context) error) error {
	cmd := exec.Command(c.programs[name], flags...)
	cmd.Dir = c.dir
	// Nothing is inherited: HTTPS_PROXY would lead off loopback, and etcd reads
	// any ETCD_* variable as a flag. A lazier collector trades memory for CPU.
	cmd.Env = []string{"GOGC=200", "HOME=" + c.dir}
	if c.options.Frugal {
		cmd.Env[0] = "GOGC=400"
	}
	if name == programs.Etcd && runtime.GOARCH != "amd64" {
		cmd.Env = append(cmd.Env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH) // etcd 3.4 insists.
	}
	p, err := child.Start(cmd, c.log(name))
	if err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	c.processes = append(c.processes, process{name, p})
	return c.await(ctx, name, ready)
}

func (c *cluster) log(program string) string { return filepath.Join(c.dir, program+".log") }

// failure describes the first program that has exited, if one has.
func (c *cluster) failure() error {
	for _, p := range c.processes {
		if p.Exited() {
			return p.Failure(p.name)
		}
	}
	return nil
}

// stop kills outright, since the data is about to be deleted.
func (c *cluster) stop() {
	if c.operator != nil {
		c.operator.Stop()
	}
	if c.node != nil {
		c.node.Stop()
	}
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
	c.processes = nil
	if c.proxy != nil {
		c.proxy.Close()
	}
}
