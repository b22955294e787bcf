// Package releases has the commands for releases. Each parses its flags, calls deploy, and prints.
package releases

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
)

type commands struct {
	*command.Env
	stack stackFlags
}

// verb is [command.Verb] for a command whose first argument is a release.
func (a *commands) verb(use, short, example string, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd := command.Verb(use, short, example, run)
	cmd.ValidArgsFunction = a.completeRelease
	return cmd
}

// Changing returns the commands that change a release.
func Changing(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{
		a.orStack(a.applyCommand()), a.orStack(a.rollbackCommand()), a.orStack(a.uninstallCommand()), a.orStack(a.recoverCommand()),
		a.OnEachCluster(a.testCommand()), a.lockCommand(),
	}
}

// Steering returns those that steer a rollout.
func Steering(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{
		a.orStack(a.approveCommand()), a.orStack(a.pauseCommand()), a.orStack(a.resumeCommand()), a.orStack(a.abortCommand()),
		a.retryCommand(), a.onStacksClusters(a.freezeCommand()), a.onStacksClusters(a.unfreezeCommand()),
	}
}

// Looking returns those that only read.
func Looking(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{
		a.orStack(a.planCommand()), a.orStack(a.renderCommand()), a.orStack(a.statusCommand()), a.orStack(a.historyCommand()),
		a.orStack(a.diffCommand()), a.orStack(a.driftCommand()),
		a.healthCommand(), a.OnEachCluster(a.listCommand()), a.OnEachCluster(a.getCommand()), a.uiCommand(),
	}
}

// FromHelm returns those for people who come from Helm.
func FromHelm(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{
		a.migrateCommand(), a.ejectCommand(),
		a.upgradeCommand(), a.installCommand(), a.OnEachCluster(a.templateCommand()),
	}
}

// exitIf gives --exit-code its status, unless the command has failed.
func exitIf(different bool, err error) error {
	if err == nil && different {
		return command.ErrDifferent
	}
	return err
}
