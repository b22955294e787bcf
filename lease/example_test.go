package lease_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/lockstep-fleet/lockstep/lease"
)

func ExampleKeeper() {
	client, err := lease.NewClient(lease.Config{
		Hubs:  []string{os.Getenv("LOCKSTEP_HUB")},
		Token: func(context.Context) (string, error) { return os.Getenv("LOCKSTEP_TOKEN"), nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	keeper := &lease.Keeper{Client: client, Namespace: "shop", Name: "billing", Holder: "east", TTL: 15 * time.Second, Margin: 3 * time.Second}
	for {
		tenure, err := keeper.Acquire(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		bill(tenure.Context(), tenure.Token())
		log.Print("stopped: ", context.Cause(tenure.Context()))

		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		if err := tenure.Release(ctx); err != nil {
			log.Print("left to expire: ", err)
		}
		cancel()
	}
}

// bill sends the token with each write, and returns within the margin once ctx ends.
func bill(ctx context.Context, token int32) {
	log.Print("billing with token ", token)
	<-ctx.Done()
}
