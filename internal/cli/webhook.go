package cli

import (
	"context"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-fleet/lockstep/internal/hub/webhooks"
)

func (u *unitApp) webhookCommand() *cobra.Command {
	var events []string
	create := verb("create NAME URL", "Send signed events to an address", "webhook create chat https://hooks.example.com/x --event 'rollout.*' --event apply.failed",
		func(ctx context.Context, args []string) error {
			w, err := ask[webhooks.Webhook](ctx, u, "POST /webhooks", webhooks.Request{Name: args[0], URL: args[1], Events: events})
			if err == nil {
				u.printHubResult(w, "Created webhook %s. Its signing secret is shown only once:\n%s", w.Name, w.Secret)
			}
			return err
		})
	create.Flags().StringSliceVar(&events, "event", nil, "only these types, each of which may end in * (repeatable)")
	return hubGroup("webhook", "Tell other systems what happens to units", create,
		listVerb(u, "List webhooks", "/webhooks", "NAME HOST EVENTS ERROR", func(w webhooks.Webhook) []string {
			return []string{w.Name, w.Host, dash(strings.Join(w.Events, ",")), dash(w.Error)}
		}),
		verb("delete NAME", "Delete a webhook", "", func(ctx context.Context, args []string) error {
			return u.tell(ctx, "DELETE /webhooks/"+url.PathEscape(args[0]), nil, "Deleted webhook "+args[0])
		}))
}
