package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/lockstep-fleet/lockstep/lease"
)

// hubConfig says how this run reaches the hub.
func (a *app) hubConfig() (lease.Config, error) {
	hubs, token := os.Getenv("LOCKSTEP_HUB"), strings.TrimSpace(os.Getenv("LOCKSTEP_TOKEN"))
	if hubs == "" || token == "" {
		return lease.Config{}, errors.New("no hub is configured; set LOCKSTEP_HUB and LOCKSTEP_TOKEN, or run `lockstep login`")
	}
	return lease.Config{Hubs: strings.Split(hubs, ","), Token: func(context.Context) (string, error) { return token, nil }}, nil
}

func (a *app) leaseClient() (*lease.Client, error) {
	config, err := a.hubConfig()
	if err != nil {
		return nil, err
	}
	return lease.NewClient(config)
}
