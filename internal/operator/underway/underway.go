// Package underway tells whether a release or a stack is changing a cluster, by the locks that its
// process holds there. It may import controller-runtime.
//
// A stack's process holds the lock of each member that changes, in every wave, until all have settled, and
// the stack's own at its home. A rollout that is parked holds none, so nothing waits days for an approval.
package underway

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reason is that of whatever waits for a change.
const Reason = "ReleaseInProgress"

const (
	releasePrefix = "lockstep."
	stackPrefix   = "lockstep-stack."
	// stackAnnotation is on the lock of a stack's member, and has the stack's NAMESPACE/NAME.
	stackAnnotation = "lockstep.dev/stack"
)

// IsLock reports the name of a Lease that is a release's lock, or a stack's.
func IsLock(name string) bool {
	return strings.HasPrefix(name, releasePrefix) || strings.HasPrefix(name, stackPrefix)
}

// Locks times each lock on this clock, as a release that waits for one does. Its zero value is ready.
type Locks struct {
	mu   sync.Mutex
	seen map[types.UID]firstSeen
}

type firstSeen struct {
	version string
	since   time.Time
}

// Change says what is in progress, or nothing. While a change lasts, so do the words for it.
func (l *Locks) Change(ctx context.Context, cluster client.Reader, options ...client.ListOption) (change string, _ error) {
	var list coordinationv1.LeaseList
	if err := cluster.List(ctx, &list, options...); err != nil {
		return "", fmt.Errorf("cannot tell whether a release is in progress: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	locks := map[types.UID]firstSeen{}
	for i := range list.Items {
		lock := &list.Items[i]
		if !IsLock(lock.Name) || ptr.Deref(lock.Spec.HolderIdentity, "") == "" {
			continue
		}
		seen := l.seen[lock.UID]
		if seen.version != lock.ResourceVersion {
			seen = firstSeen{lock.ResourceVersion, time.Now()}
		}
		locks[lock.UID] = seen
		alive := time.Since(seen.since) <= time.Duration(ptr.Deref(lock.Spec.LeaseDurationSeconds, 0))*time.Second
		if found := describe(lock); alive && (change == "" || found < change) {
			change = found
		}
	}
	l.seen = locks
	return change, nil
}

func describe(lock *coordinationv1.Lease) string {
	stack := lock.Annotations[stackAnnotation]
	if name, home := strings.CutPrefix(lock.Name, stackPrefix); home {
		stack = lock.Namespace + "/" + name
	}
	if stack == "" {
		return fmt.Sprintf("release %s/%s is in progress, by %.200s", lock.Namespace, strings.TrimPrefix(lock.Name, releasePrefix),
			*lock.Spec.HolderIdentity)
	}
	// Each of a stack's locks has its own suffix to the actor's name.
	actor := *lock.Spec.HolderIdentity
	if i := strings.LastIndex(actor, " ("); i > 0 {
		actor = actor[:i]
	}
	return fmt.Sprintf("the rollout of stack %.200s is in progress, by %.200s", stack, actor)
}
