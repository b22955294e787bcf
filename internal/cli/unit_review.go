package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/document"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/units"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (u *unitApp) approveUnitCommand() *cobra.Command {
	var r units.ApprovalRequest
	cmd := verb("approve [SPACE/UNIT…]", "Approve revisions that someone else has made", "unit approve prod/shop --revision 5", func(ctx context.Context, args []string) error {
		r.Units = args
		list, err := ask[catalog.Items[units.Approved]](ctx, u, "POST /approvals", r)
		if err == nil && u.json() {
			u.printJSON(list.Items)
			return nil
		}
		for _, a := range list.Items {
			u.out.Line(term.Green, "Approved revision %d of %s", a.Number, a.Unit.Path())
			u.showBlocked(a.Unit.Path(), a.Unit.Blocked)
		}
		return err
	})
	addSelection(cmd, &r.Selection)
	cmd.Flags().Int64Var(&r.RevisionNum, "revision", 0, "the revision that you have read (default: the head)")
	return cmd
}

func (u *unitApp) proposeCommand() *cobra.Command {
	var r units.ProposalRequest
	cmd := onUnit("propose SPACE/UNIT FILE", "Offer new data, for an editor to accept", "unit propose prod/shop shop.yaml -m 'more memory'", func(ctx context.Context, path string, args []string) error {
		data, err := u.readLimited(args[1])
		if err == nil {
			data, err = document.Clean(args[1], data)
		}
		if r.Data, r.File = string(data), args[1]; err != nil {
			return err
		}
		unit, err := ask[catalog.Unit](ctx, u, "POST "+path+"/proposals", r)
		if err == nil {
			u.printHubResult(unit, "That is proposal %d for %s", unit.Proposed, args[0])
		}
		return err
	})
	addReason(cmd, &r.Reason)
	cmd.Flags().Int64Var(&r.BaseRevisionNum, "base", 0, "the revision that the file is an edit of (default: the head)")
	return cmd
}

func (u *unitApp) proposalCommand() *cobra.Command {
	type listed struct {
		Unit string `json:"unit"`
		catalog.Proposal
	}
	list := verb("list [SPACE]", "List open proposals", "", func(ctx context.Context, args []string) error {
		found, err := askAll[catalog.Unit](ctx, u, "/units", "space", strings.Join(args, ""))
		open := []listed{}
		for _, unit := range found {
			for _, p := range unit.Proposals {
				open = append(open, listed{unit.Path(), p})
			}
		}
		if err == nil {
			printHubList(u.app, open, strings.Fields("UNIT NUMBER BASE AUTHOR REASON"), func(p listed) []string {
				return []string{p.Unit, fmt.Sprint(p.Number), fmt.Sprint(p.Base), p.Author, p.Reason}
			})
		}
		return err
	})
	r := &units.MergeRequest{}
	accept := onUnit("accept SPACE/UNIT NUMBER", "Merge a proposal into the head", "unit diff prod/shop --proposal 1\nproposal accept prod/shop 1", func(ctx context.Context, path string, args []string) error {
		n, err := parseNumber("proposal", args[1])
		if err != nil {
			return err
		}
		return u.showEdit(ask[units.Edited](ctx, u, fmt.Sprintf("POST %s/proposals/%d/accept", path, n), r))
	})
	reject := onUnit("reject SPACE/UNIT NUMBER", "Reject a proposal, or withdraw your own", "", func(ctx context.Context, path string, args []string) error {
		n, err := parseNumber("proposal", args[1])
		if err != nil {
			return err
		}
		return u.tell(ctx, fmt.Sprintf("DELETE %s/proposals/%d", path, n), nil, fmt.Sprintf("Closed proposal %d for %s", n, args[0]))
	})
	return hubGroup("proposal", "Accept or reject what others have proposed", list, addMerge(accept, r), reject)
}

func (u *unitApp) triggerCommand() *cobra.Command {
	var r units.TriggerRequest
	create := onPair("triggers", "create SPACE/NAME FUNCTION [ARG…]", "Run a function on each new revision; one that validates is a gate",
		"trigger create prod/reviewed is-approved\ntrigger create prod/ha cel-validate 'r.spec.replicas > 1' Deployment", func(ctx context.Context, path string, args []string) error {
			calls, err := parseCalls(args[1:], nil)
			if err != nil {
				return err
			} else if len(calls) > 1 {
				return fmt.Errorf("a trigger has one function; make another for %s", calls[1].FunctionName)
			}
			_, r.Name, _ = strings.Cut(args[0], "/")
			r.Function = calls[0]
			return u.tell(ctx, "POST "+parent(path), r, "Created trigger "+args[0])
		})
	create.Flags().StringVar(&r.Format, "format", "", "only for units of this format")
	create.Flags().BoolVar(&r.OnWorker, "on-worker", false, "run it on the worker of each unit's target")
	list := verb("list SPACE", "List a space's triggers", "", func(ctx context.Context, args []string) error {
		space, err := ask[catalog.Space](ctx, u, "GET "+spacePath(args[0]), nil)
		if err == nil {
			printHubList(u.app, append([]catalog.Trigger{}, space.Triggers...), strings.Fields("NAME KIND FUNCTION"), func(t catalog.Trigger) []string {
				call := t.Function.FunctionName
				for _, argument := range t.Function.Arguments {
					call += fmt.Sprintf(" %.60q", argument.Value)
				}
				return []string{t.Name, map[bool]string{true: "edit", false: "gate"}[t.Edits], call}
			})
		}
		return err
	})
	return hubGroup("trigger", "Check or edit each change in a space", create, list,
		onPair("triggers", "delete SPACE/NAME", "Delete a trigger", "", func(ctx context.Context, path string, args []string) error {
			return u.tell(ctx, "DELETE "+path, nil, "Deleted trigger "+args[0])
		}))
}
