package cli

import "github.com/spf13/cobra"

func (a *app) leaseCommand() *cobra.Command {
	return &cobra.Command{Use: "lease", Short: "Acquire, hand off and run under leases"}
}
