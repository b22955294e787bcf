// Package hub has the commands that run a hub, keep its database, and say who may use it.
package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/console"
	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge/clients"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

type commands struct {
	*command.Env
	// db is the flag of "hub" and the commands below it.
	db *pflag.Flag
}

// Commands returns them, in the order of the help.
func Commands(env *command.Env) []*cobra.Command {
	a := &commands{Env: env}
	return []*cobra.Command{a.serveCommand(), a.loginCommand(), a.logoutCommand(), a.whoamiCommand(), a.tenantCommand(), a.tokenCommand(),
		a.auditCommand()}
}

func (a *commands) serveCommand() *cobra.Command {
	config := hub.Config{AuditKeep: audit.DefaultKeep, Forges: clients.Connect}
	issuer := &login.Browser{}
	cmd := command.Verb("hub", "Serve leases, units, seats and the web console",
		"hub\nhub --listen :8470 --tls-cert tls.crt --tls-key tls.key --db postgres://lockstep@db.example.com/lockstep",
		func(ctx context.Context, _ []string) (err error) {
			config.DB = a.database()
			if config.Console, err = consoleWith(issuer); err != nil {
				return err
			}
			return a.serve(ctx, config)
		})
	cmd.Long = `Serve leases, units, seats and the web console to many clusters. A new database gets one
admin token: the value of LOCKSTEP_ADMIN_TOKEN, or else one that is made and shown once.`
	cmd.PersistentFlags().String("db", "", "SQLite file, or postgres:// URL (default: $LOCKSTEP_DB, or "+defaultDB+")")
	a.db = cmd.Flag("db")
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", hub.DefaultListen, "address to listen on")
	flags.DurationVar(&config.Leases.MaxTTL, "max-ttl", leasehub.DefaultMaxTTL,
		"longest TTL of a lease, and so how long none is granted after a restore or a failover")
	flags.BoolVar(&config.Leases.LosslessFailover, "lossless-failover", false,
		"grant leases at once after a PostgreSQL failover, as only a synchronous standby is ever promoted")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "PEM file of the certificate chain, read again when it changes")
	flags.StringVar(&config.TLSKey, "tls-key", "", "PEM file of the certificate's key")
	flags.StringVar(&config.KeyFile, "key-file", "", keyFileUsage)
	flags.BoolVar(&config.InsecureHTTP, "insecure-http", false, "allow plain HTTP off loopback, behind a proxy that ends TLS")
	flags.Var((*daysValue)(&config.AuditKeep), "audit-keep", "how long audit entries are kept")
	flags.DurationVar(&config.DrainDelay, "drain-delay", 0, "how long to go on serving at shutdown, while /readyz fails")
	flags.StringVar(&issuer.Issuer, "oidc-issuer", "",
		"OIDC issuer at which people sign in to the console; a trust rule gives them their rights")
	flags.StringVar(&issuer.ClientID, "oidc-client-id", "",
		"the console's client there; its secret, if it has one, is $LOCKSTEP_OIDC_CLIENT_SECRET")
	flags.StringSliceVar(&issuer.Scopes, "oidc-scopes", nil,
		"scopes to ask for; some issuers need groups (default: openid and, at Google, email)")
	cmd.AddCommand(a.backupCommand(), a.restoreCommand(), a.rekeyCommand(), a.adminTokenCommand())
	return cmd
}

func consoleWith(issuer *login.Browser) (func(hub.Backend) http.Handler, error) {
	issuer.Secret = os.Getenv("LOCKSTEP_OIDC_CLIENT_SECRET")
	if (issuer.Issuer == "") != (issuer.ClientID == "") {
		return nil, errors.New("--oidc-issuer and --oidc-client-id go together")
	} else if issuer.Issuer == "" {
		issuer = nil
	} else if err := issuer.Check(); err != nil {
		return nil, fmt.Errorf("--oidc-issuer: %w", err)
	}
	return func(b hub.Backend) http.Handler { return console.ForHub(b, issuer) }, nil
}

func (a *commands) serve(ctx context.Context, config hub.Config) error {
	if err := checkMaxTTL(config.Leases.MaxTTL); err != nil {
		return err
	} else if config.DrainDelay < 0 || config.DrainDelay > 5*time.Minute {
		return errors.New("--drain-delay must be from 0s to 5m")
	}
	config.AdminToken, config.Version = strings.TrimSpace(os.Getenv("LOCKSTEP_ADMIN_TOKEN")), command.BuildVersion().Version
	config.Key = os.Getenv("LOCKSTEP_KEY")
	config.Log = slog.New(slog.NewTextHandler(a.Log, nil))
	h, err := hub.Start(ctx, config)
	if err != nil {
		return err
	}
	ready := a.Out
	if a.WantsJSON() {
		ready = a.Log
		a.PrintJSON(struct {
			URL        string `json:"url"`
			AdminToken string `json:"adminToken,omitempty"`
		}{h.URL, h.FirstToken})
	} else if h.FirstToken != "" {
		a.Out.Line(term.Bold, "This is the admin token, which is shown only once:\nexport LOCKSTEP_TOKEN=%s", h.FirstToken)
	}
	ready.Line(term.Green, "The hub is ready at %s", h.URL)
	a.Log.Line(term.Plain, "Open that address in a browser for its console.")
	select {
	case <-ctx.Done():
	case err = <-h.Failed():
	}
	return errors.Join(err, h.Stop())
}

func (a *commands) adminTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "admin-token",
		Short:   "Make another admin token, with access to the database alone",
		Example: "  export LOCKSTEP_TOKEN=$(lockstep hub admin-token --db /var/lib/lockstep/hub.db)",
		Args:    command.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := hub.AdminToken(cmd.Context(), a.database())
			if err == nil {
				a.printToken(token, "Created")
			}
			return err
		},
	}
}

// request calls the hub, and shows its answer.
func request[T any](ctx context.Context, method, path string, in any, show func(T)) error {
	var answer T
	err := command.CallHub(ctx, method, path, in, &answer)
	if err == nil {
		show(answer)
	}
	return err
}
