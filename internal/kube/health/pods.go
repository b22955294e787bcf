package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/kube/object"
)

const deploymentRevision = "deployment.kubernetes.io/revision"

// pod is what is kept of a pod that is not ready.
type pod struct {
	name, uid       string
	ownerKind       string
	ownerName       string
	ownerUID        string
	labels          object.Map
	problem         string // why it cannot start, if it says
	note            string // why it is slow, if it says
	creating, ended bool
	// since is when it was first seen with a problem, or being created.
	since time.Time
}

// podOf returns nil for a pod that is ready, done or on its way out.
func podOf(m object.Map) *pod {
	phase := object.Get[string](m, "status", "phase")
	if phase == "Succeeded" || condition(m, "Ready")["status"] == "True" || object.Get[any](m, "metadata", "deletionTimestamp") != nil {
		return nil
	}
	p := &pod{
		name: object.Get[string](m, "metadata", "name"), uid: object.Get[string](m, "metadata", "uid"),
		labels: object.Get[object.Map](m, "metadata", "labels"), problem: cmp.Or(podProblem(m), heldBackByLease(m)), ended: phase == "Failed",
	}
	for _, owner := range object.Maps(m, "metadata", "ownerReferences") {
		if owner["controller"] == true {
			p.ownerKind, p.ownerName = object.Get[string](owner, "kind"), object.Get[string](owner, "name")
			p.ownerUID = object.Get[string](owner, "uid")
		}
	}
	if c := condition(m, "PodScheduled"); c["status"] == "False" {
		p.note = "is not scheduled: " + object.Get[string](c, "message")
	} else {
		p.creating = phase == "Pending" && p.problem == ""
	}
	return p
}

// podProblem reads why a pod cannot start from what the kubelet reports.
func podProblem(m object.Map) string {
	for _, c := range slices.Concat(object.Maps(m, "status", "initContainerStatuses"), object.Maps(m, "status", "containerStatuses")) {
		reason := object.Get[string](c, "state", "waiting", "reason")
		detail := strings.TrimSuffix(reason+": "+object.Get[string](c, "state", "waiting", "message"), ": ")
		switch reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable":
			return fmt.Sprintf("cannot pull %q (%s)", c["image"], detail)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return fmt.Sprintf("cannot start container %q (%s)", c["name"], detail)
		case "CrashLoopBackOff":
			return fmt.Sprintf("is in a crash loop (CrashLoopBackOff: container %q exited with code %d)",
				c["name"], object.Get[int64](c, "lastState", "terminated", "exitCode"))
		}
		// Between back-offs, a crashing container shows as terminated.
		if ended := object.Get[object.Map](c, "state", "terminated"); object.Get[int64](ended, "exitCode") != 0 {
			verb := "failed"
			if object.Get[int64](c, "restartCount") > 0 {
				verb = "is in a crash loop"
			}
			return fmt.Sprintf("%s (%s: container %q exited with code %d)", verb, object.Get[string](ended, "reason"), c["name"], ended["exitCode"])
		}
	}
	return ""
}
