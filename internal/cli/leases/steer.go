package leases

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/leases/holder"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/lease"
)

// steering is a request that the holder has to follow.
type steering struct {
	ask func(context.Context) (lease.Lease, error)
	// judge gives the result, or an error if there never will be one, or neither.
	judge func(asked, now lease.Lease) (result string, _ error)
	// pending says what is still to happen, and stuck what to do if it does not.
	pending, stuck string
}

// steerCommand is onLease for a request that the holder has to follow.
func (a *commands) steerCommand(cmd *cobra.Command, plan func(holder.Lease) steering) *cobra.Command {
	timeout := cmd.Flags().Duration("timeout", 2*time.Minute, "how long to wait; 0 only asks")
	return a.onLease(cmd, func(ctx context.Context, l holder.Lease) error { return a.steer(ctx, l, *timeout, plan(l)) })
}

func (a *commands) steer(ctx context.Context, l holder.Lease, timeout time.Duration, s steering) error {
	asking, cancel := briefly(ctx)
	defer cancel()
	asked, err := s.ask(asking)
	if err != nil {
		return err
	}
	now := asked
	result, err := s.judge(asked, now)
	if result == "" && err == nil && timeout > 0 {
		a.Log.Line(term.Plain, "Waiting for %s.", s.pending)
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("waited %s", timeout))
		defer cancel()
		ended := l.Follow(ctx, func(seen lease.Lease) {
			if result == "" && err == nil {
				now = seen
				if result, err = s.judge(asked, now); result != "" || err != nil {
					cancel()
				}
			}
		}, func(error) {})
		if result == "" && err == nil {
			err = fmt.Errorf("lease %s still waits for %s (%w); %s", l, s.pending, ended, s.stuck)
		}
	}
	switch {
	case err != nil:
		return err
	case a.WantsJSON():
		a.PrintJSON(now)
	case result == "":
		a.Out.Line(term.Yellow, "Lease %s waits for %s.", l, s.pending)
	default:
		a.Out.Line(term.Green, "Lease %s %s.", l, result)
	}
	return nil
}

func (a *commands) handoffCommand() *cobra.Command {
	var to string
	var force bool
	cmd := a.steerCommand(&cobra.Command{
		Use:   "handoff NAME --to HOLDER",
		Short: "Move a lease to another holder",
		Long: `Handoff asks the holder to stop and release, and waits until the one named has
the lease. That one must be in the queue. Naming the present holder withdraws
a handoff. An operator first waits for any release or stack that is changing
its cluster, and its BerthLease says so.

--force hands it to a holder that is not in the queue, such as one that polls.
If that holder never comes, the work has stopped for nothing, and nobody gets
the lease for one TTL.`,
		Example: "  lockstep lease handoff billing --to west",
	}, func(l holder.Lease) steering {
		return steering{
			ask: func(ctx context.Context) (lease.Lease, error) {
				return l.Client.Handoff(ctx, l.Namespace, l.Name, to, force)
			},
			judge: func(asked, now lease.Lease) (string, error) {
				switch {
				case now.Holder == to:
					return fmt.Sprintf("is held by %s, with token %d", to, now.FencingToken), nil
				case now.HandoffTo == to:
					return "", nil
				case now.Holder == "" && now.FencingToken > asked.FencingToken:
					return "was taken, and is free again", nil
				default:
					return "", fmt.Errorf("lease %s is not with %s, and no longer on its way; it is %s", l, to, describe(now))
				}
			},
			pending: to + " to take it",
			stuck:   "the handoff stands, and one to the present holder withdraws it; an operator's BerthLease says if it waits for a release",
		}
	})
	cmd.Flags().StringVar(&to, "to", "", "the next holder")
	_ = cmd.MarkFlagRequired("to")
	cmd.Flags().BoolVar(&force, "force", false, "hand it to a holder that is not in the queue, and so might never take it")
	return cmd
}

func (a *commands) pinCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use:   "pin NAME",
		Short: "Keep a lease with its holder, even while the hub is down",
		Long: `Pin is for planned work on the hub. It waits until the holder has confirmed, and
only then may the hub be stopped. A pinned lease does not expire, so nothing
takes over if its holder dies.`,
		Example: "  lockstep lease pin billing",
	}, func(l holder.Lease) steering {
		return steering{
			ask: func(ctx context.Context) (lease.Lease, error) { return l.Client.Pin(ctx, l.Namespace, l.Name) },
			judge: func(_, now lease.Lease) (string, error) {
				switch now.Pin {
				case lease.Pinned:
					return "is pinned to " + now.Holder, nil
				case lease.PinRequested:
					return "", nil
				default:
					return "", fmt.Errorf("lease %s was released or unpinned before its holder confirmed the pin", l)
				}
			},
			pending: "its holder to confirm the pin",
			stuck:   "the holder still needs the hub, and the lease cannot expire until `lockstep lease unpin`",
		}
	})
}

func (a *commands) unpinCommand() *cobra.Command {
	var force bool
	cmd := a.steerCommand(&cobra.Command{
		Use:   "unpin NAME",
		Short: "Lift a pin, so that the lease can expire again",
		Long: `Unpin waits until the holder confirms that it again stops when it cannot renew.

--force does not wait, and the lease can go to another after one TTL. A holder
that is only cut off from the hub still runs on its pin, and then two run at
once. Use it only when you know that the holder has stopped.`,
		Example: "  lockstep lease unpin billing",
	}, func(l holder.Lease) steering {
		if force {
			a.Log.Line(term.Yellow, "Warning: if the holder is cut off and still runs, it will overlap with the next.")
		}
		return steering{
			ask: func(ctx context.Context) (lease.Lease, error) { return l.Client.Unpin(ctx, l.Namespace, l.Name, force) },
			judge: func(_, now lease.Lease) (string, error) {
				switch now.Pin {
				case "":
					return "is not pinned", nil
				case lease.PinLifting:
					return "", nil
				default:
					return "", fmt.Errorf("lease %s was pinned again meanwhile", l)
				}
			},
			pending: "its holder to confirm the unpin", stuck: "if you know that the holder has stopped, pass --force",
		}
	})
	cmd.Flags().BoolVar(&force, "force", false, "do not wait for the holder; two will run at once if it has not stopped")
	return cmd
}
