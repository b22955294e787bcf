// Package importing has the commands that turn another tool's files into a stack's.
package importing

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/term"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// shownPlaces is how many places the text gives for a note. JSON has them all.
const shownPlaces = 3

type commands struct {
	*command.Env
	name string
}

// Command returns import, with a command for each tool below it.
func Command(env *command.Env) *cobra.Command {
	c := &commands{Env: env}
	cmd := command.Group("import", "Print a stack file for what helmfile, Argo CD or Flux deploys")
	cmd.Long = `Import prints a stack file that renders the same objects as another tool's files,
with paths from the current folder. It writes to no file and no cluster. What would
change the objects and cannot be carried over fails the import. Anything else that is
left is listed on standard error.

Each --context gets the cluster or the environment whose name it has. Say
--context CLUSTER=CONTEXT where the names differ. Then take over what runs with
"lockstep migrate --stack".`
	cmd.PersistentFlags().StringVar(&c.name, "name", "", "name of the stack (required)")
	cmd.AddCommand(c.argocd(), c.flux(), c.helmfile())
	return cmd
}

// run prints the stack file for what read returns.
func (c *commands) run(cmd *cobra.Command, read func(context.Context) (*importer.Platform, error)) error {
	if c.name == "" {
		return errors.New("give the stack a name, as in --name platform")
	} else if c.Cluster.Fleet != "" {
		return errors.New("import takes its clusters from the tool's files and --context; remove --fleet")
	}
	platform, err := read(cmd.Context())
	if err != nil {
		return err
	}
	text, err := platform.Stack(cmd.Context(), importer.Target{Name: c.name, Dir: ".", Contexts: c.Cluster.Contexts})
	if _, refused := errors.AsType[textfile.Faults](err); refused {
		return fmt.Errorf("nothing was imported, because a stack would not render the same objects:\n%w", err)
	} else if err != nil {
		return err
	}
	notes := platform.Notes()
	if c.WantsJSON() {
		c.PrintJSON(map[string]any{"stack": string(text), "notCarriedOver": notes})
		return nil
	}
	_, _ = c.Out.Write(text)
	c.printNotes(notes)
	return nil
}

func (c *commands) printNotes(notes []importer.Note) {
	if len(notes) > 0 {
		c.Log.Line(term.Yellow, "Not carried over, or different in a stack:")
	}
	for _, note := range notes {
		c.Log.Line(term.Plain, "- %s", note.Cause)
		var places []string
		for _, at := range note.Places {
			places = append(places, strings.TrimSpace(textfile.Place(at.File, at.Line)+" "+at.Object))
		}
		for _, place := range prose.First(places, shownPlaces) {
			c.Log.Line(term.Plain, "    %s", place)
		}
	}
}
