package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/leases"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

func (a *app) hubCommands() []*cobra.Command { return []*cobra.Command{a.hubCommand()} }

func (a *app) hubCommand() *cobra.Command {
	var config hub.Config
	cmd := &cobra.Command{
		Use:     "hub",
		Short:   "Serve leases to many clusters",
		Example: "  lockstep hub\n  lockstep hub --db postgres://lockstep@db.example.com/lockstep",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.DB = database(cmd)
			return a.serveHub(cmd.Context(), config)
		},
	}
	cmd.Flags().StringVar(&config.Listen, "listen", hub.DefaultListen, "address to listen on")
	cmd.PersistentFlags().String("db", "", "SQLite file, or postgres:// URL (default: $LOCKSTEP_DB, or "+defaultDB+")")
	cmd.Flags().DurationVar(&config.Leases.MaxTTL, "max-ttl", leases.DefaultMaxTTL, "longest TTL of a lease, and so how long a restored hub grants none")
	cmd.AddCommand(a.backupCommand(), a.restoreCommand())
	return cmd
}

func (a *app) serveHub(ctx context.Context, config hub.Config) error {
	if err := checkMaxTTL(config.Leases.MaxTTL); err != nil {
		return err
	}
	config.AdminToken, config.Version = os.Getenv("LOCKSTEP_ADMIN_TOKEN"), buildVersion().Version
	config.Log = slog.New(slog.NewTextHandler(a.log, nil))
	h, err := hub.Start(ctx, config)
	if err != nil {
		return err
	}
	if h.FirstToken != "" {
		a.out.Line(term.Bold, "This is the admin token, which is shown only once:\nexport LOCKSTEP_TOKEN=%s", h.FirstToken)
	}
	a.out.Line(term.Green, "The hub is ready at %s", h.URL)
	select {
	case <-ctx.Done():
	case err = <-h.Failed():
	}
	return errors.Join(err, h.Stop())
}
