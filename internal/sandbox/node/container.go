package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func failsToPull(image string) bool { return strings.Contains(image, "broken") }
func crashes(image string) bool     { return strings.Contains(image, "crash") }

// drive steps a container until it has to wait.
func (p *podRun) drive(ctx context.Context, c *container) error {
	for {
		switch c.next(time.Now()) {
		case stepNone:
			return nil
		case stepWait:
			p.syncAt(c.retryAt)
			return nil
		case stepStart:
			if err := p.start(ctx, c); err != nil {
				return err
			}
		case stepRestart:
			p.backOff(c)
		case stepWatch:
			if p.watchOver(c); c.running() {
				c.cameUp = true
				return nil
			}
		}
	}
}

// start leaves a container running, terminated, or waiting with a later retryAt.
func (p *podRun) start(ctx context.Context, c *container) error {
	spec := p.spec(c)
	c.status.Image = spec.Image
	if failsToPull(spec.Image) {
		p.failPull(c, spec.Image)
		return nil
	}
	env, err := p.environment(ctx, spec)
	if _, lacking := errors.AsType[missing](err); lacking {
		p.block(c, "CreateContainerConfigError", err.Error())
		return nil
	} else if err != nil {
		return err
	}

	switch {
	case crashes(spec.Image):
		p.began(c)
		c.exited(1, "")
	case reallyRuns(p.pod):
		p.launch(c, env)
	default:
		p.began(c)
		if c.policy != corev1.RestartPolicyAlways {
			c.exited(0, "")
		}
	}
	return nil
}

func (p *podRun) failPull(c *container, image string) {
	cause := fmt.Sprintf("failed to pull and unpack image %q: not found", image)
	if c.retries == 0 {
		c.wait("ErrImagePull", cause)
		p.warn("Failed", fmt.Sprintf("Failed to pull image %q: %s", image, cause))
	} else {
		c.wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", image, cause))
	}
	c.retryLater()
}

// block reports why a container cannot be created yet.
func (p *podRun) block(c *container, reason, message string) {
	c.wait(reason, message)
	c.retryLater()
	p.warn("Failed", "Error: "+message)
}

func (p *podRun) backOff(c *container) {
	last := c.status.State.Terminated
	if last.FinishedAt.Sub(last.StartedAt.Time) >= steadyAfter {
		c.crashes = 0
	}
	c.crashes++
	delay := restartDelay(c.crashes)
	c.retryAt = time.Now().Add(delay)
	c.status.LastTerminationState = c.status.State

	pod := fmt.Sprintf("%s_%s(%s)", p.pod.Name, p.pod.Namespace, p.pod.UID)
	c.wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", delay, c.status.Name, pod))
	if delay > 0 {
		p.warn("BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", c.status.Name, pod))
	}
}

func (p *podRun) watchOver(c *container) {
	if c.status.Image != p.spec(c).Image {
		p.stop(c, time.Now().Add(p.grace()))
	}
	c.reap()
	if c.running() {
		c.status.Ready = c.role != initializer && (c.process == nil || c.process.ready.Load())
	}
}

// stop ends a simulated container at once, and a real one by killAt.
func (p *podRun) stop(c *container, killAt time.Time) {
	if c.process != nil {
		c.process.stopBy(killAt)
		c.reap()
	} else if c.running() {
		c.exited(0, "")
	}
}

func (p *podRun) began(c *container) {
	c.status.RestartCount = c.starts
	c.status.ContainerID = fmt.Sprintf("sandbox://%s-%s-%d", p.pod.UID, c.status.Name, c.starts)
	c.status.ImageID = "sandbox://" + c.status.Image
	c.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: timestamp()}}
	c.starts++
	c.retries = 0
}

// exited ends a running container. The reason defaults to what the code implies.
func (c *container) exited(code int, reason string) {
	if reason == "" {
		reason = "Error"
		if code == 0 {
			reason = "Completed"
		}
	}
	c.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: int32(code), Reason: reason, ContainerID: c.status.ContainerID,
		StartedAt: c.status.State.Running.StartedAt, FinishedAt: timestamp(),
	}}
	c.status.Ready = c.role == initializer && code == 0
}

func (c *container) wait(reason, message string) {
	c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c *container) retryLater() {
	c.retryAt = time.Now().Add(retryDelay(c.retries))
	c.retries++
}

// retire rules out any further start, once the pod has stopped.
func (c *container) retire() {
	c.policy = corev1.RestartPolicyNever
	if c.status.State.Waiting != nil && c.starts > 0 {
		c.status.State, c.status.LastTerminationState = c.status.LastTerminationState, corev1.ContainerState{}
	}
}
