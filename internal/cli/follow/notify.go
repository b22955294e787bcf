package follow

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/notify"
)

// flushTimeout is how long notifications may hold up the exit.
const flushTimeout = 3 * time.Second

type notifyFlags struct{ slack, teams, webhook, secret secretFlag }

func (f *notifyFlags) add(flags *pflag.FlagSet) {
	f.slack.add(flags, "slack-url-file", "LOCKSTEP_SLACK_URL", "the URL of a Slack webhook to notify")
	f.teams.add(flags, "teams-url-file", "LOCKSTEP_TEAMS_URL", "the URL of a Teams workflow to notify")
	f.webhook.add(flags, "notify-url-file", "LOCKSTEP_NOTIFY_URL", "a URL to send signed notifications to")
	f.secret.add(flags, "notify-secret-file", "LOCKSTEP_NOTIFY_SECRET", "the secret that signs those")
}

func (f *notifyFlags) destinations() (all []notify.Destination, _ error) {
	if f.webhook.given() != f.secret.given() {
		return nil, errors.New("give both --notify-url-file and --notify-secret-file, or neither; `openssl rand -hex 32` makes a secret")
	}
	for kind, url := range map[notify.Kind]*secretFlag{notify.Slack: &f.slack, notify.Teams: &f.teams, notify.Webhook: &f.webhook} {
		if !url.given() {
			continue
		}
		d := notify.Destination{Kind: kind, URL: url.read, Secret: f.secret.read}
		if err := d.Check(); err != nil {
			return nil, fmt.Errorf("cannot notify by --%s: %w", url.flag, err)
		}
		all = append(all, d)
	}
	return all, nil
}

func (s *server) startNotifying(m *metrics) (stop func(), _ error) {
	destinations, err := s.notify.destinations()
	if err != nil || len(destinations) == 0 {
		return func() {}, err
	}
	notifier := notify.Start(destinations, s.options.Log, m.countNotification)
	s.reports, s.drifts = append(s.reports, notifier.Commit), append(s.drifts, notifier.Drift)
	return func() { notifier.Close(flushTimeout) }, nil
}
