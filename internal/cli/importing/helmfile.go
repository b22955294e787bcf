package importing

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/helmfile"
)

// StandIn answers for Helm if this process was started by the helmfile that an import runs.
func StandIn() (status int, stood bool) {
	return helmfile.StandIn(os.Getenv, os.Args[1:], os.Stdout, os.Stderr)
}

func (c *commands) helmfile() *cobra.Command {
	var o helmfile.Options
	var selectors, files, sets, setStrings []string
	cmd := &cobra.Command{
		Use: "helmfile FILE", Short: "Print a stack file for a helmfile's releases",
		Long: `FILE is a helmfile, a folder that has one, or a folder of them. The helmfile
program evaluates the templates, and each environment becomes a cluster.

Nothing is decrypted. A value that comes from an environment's secrets, a variable or
a program fails the import, unless you allow the variable or the programs. Import only
a helmfile that you would run: its templates and its prepare hooks can start programs.`,
		Example: `  lockstep import helmfile helmfile.yaml --name platform > lockstep.yaml
  lockstep import helmfile . -e staging -e prod --name platform --context staging=east --context prod=west`,
		Args: command.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd, func(ctx context.Context) (_ *importer.Platform, err error) {
				o.File, o.Environ = args[0], os.Environ()
				if o.Helm, err = os.Executable(); err != nil {
					return nil, err
				}
				pass := func(flag string, values ...string) {
					for _, value := range values {
						o.Args = append(o.Args, "--"+flag+"="+value)
					}
				}
				for _, file := range files {
					// helmfile would look for it beside the helmfile.
					if file, err = filepath.Abs(file); err != nil {
						return nil, err
					}
					pass("state-values-file", file)
				}
				pass("selector", selectors...)
				pass("state-values-set", sets...)
				pass("state-values-set-string", setStrings...)
				if c.Cluster.Namespace != "" {
					pass("namespace", c.Cluster.Namespace)
				}
				return helmfile.Read(ctx, o)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.Environments, "environment", "e", nil, "environment to import; repeat it for several (default: helmfile's)")
	flags.StringArrayVarP(&selectors, "selector", "l", nil, "import only the releases with these labels, as helmfile selects them")
	flags.StringArrayVar(&files, "state-values-file", nil, "file of values for the helmfile's templates")
	flags.StringArrayVar(&sets, "state-values-set", nil, "key=value for the helmfile's templates")
	flags.StringArrayVar(&setStrings, "state-values-set-string", nil, "key=text for the helmfile's templates")
	flags.StringSliceVar(&o.AllowEnv, "allow-env", nil, "variable that is no secret, whose value templates may put in the stack file")
	flags.BoolVar(&o.AllowExec, "allow-exec", false, "let templates put the output of programs in the stack file")
	return cmd
}
