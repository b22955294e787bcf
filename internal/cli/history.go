package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// causeLimit keeps a table readable; status and -o json give the whole cause.
const causeLimit = 120

func (a *app) historyCommand() *cobra.Command {
	var most uint
	cmd := &cobra.Command{
		Use:     "history NAME",
		Short:   "List a release's revisions",
		Example: "  lockstep history shop -n shop",
		Args:    arguments(1, 1), ValidArgsFunction: a.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			rel, err := a.open(args[0], kube.Options{})
			if err != nil {
				return err
			}
			history, err := rel.Revisions(cmd.Context())
			if err != nil {
				return err
			}
			if most > 0 && most < uint(len(history)) {
				history = history[uint(len(history))-most:]
			}
			if a.json() {
				a.printJSON(history)
				return nil
			}
			rows := make([]term.Row, len(history))
			for i, r := range history {
				description := r.Description
				if cause, _, _ := strings.Cut(r.Cause, "\n"); cause != "" {
					description += ": " + term.Shorten(cause, causeLimit)
				}
				rows[i] = term.Row{Style: statusStyle(r), Cells: []string{
					strconv.Itoa(r.Revision), statusText(r), timeText(r.StartedAt), r.Actor, sourceText(r), description}}
			}
			a.out.Table([]string{"REVISION", "STATUS", "STARTED", "ACTOR", "SOURCE", "DESCRIPTION"}, rows)
			return nil
		},
	}
	cmd.Flags().UintVar(&most, "max", 0, "show only the last revisions")
	return cmd
}
