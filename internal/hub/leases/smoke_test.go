package leases_test

import (
	"errors"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/lease"
)

func TestAHandoffBetweenKeepers(t *testing.T) {
	client, ctx := hubtest.Client(t, hubtest.AdminToken, hubtest.Start(t, hub.Config{}).URL), t.Context()
	keeper := func(holder string) *lease.Keeper {
		return &lease.Keeper{Client: client, Namespace: "a.b", Name: "c", Holder: holder, TTL: time.Minute}
	}
	first, err := keeper("east").Acquire(ctx)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Handoff(ctx, "a.b", "c", "west", true); err != nil {
		t.Fatal(err)
	}
	<-first.Context().Done()
	if err := first.Release(ctx); err != nil {
		t.Fatal(err)
	}
	second, err := keeper("west").Acquire(ctx)
	if err != nil || second.Token() != 2 {
		t.Fatal(second, err)
	}
	second.Abandon()
	_, err = client.Acquire(ctx, "a", "b", lease.AcquireRequest{Holder: "x"})
	if refusal, _ := errors.AsType[*lease.Error](err); refusal == nil || refusal.Field != "ttlSeconds" {
		t.Fatal(err)
	}
}
