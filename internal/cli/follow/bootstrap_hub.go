package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	core "github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// These are keys of the follower's Secret.
const hubTokenKey, hubCAKey = "hub-token", "hub-ca"

// hubFlags are the follower's way to the stack's targets. It never gets the user's own login.
type hubFlags struct{ url, tokenFile, caFile string }

type (
	secretKey struct {
		Name string `json:"name"`
		Key  string `json:"key"`
	}
	connectionValues struct {
		URL string    `json:"url"`
		CA  secretKey `json:"ca,omitzero"`
	}
)

func (f *hubFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "hub", "", "the hub's URL, for a stack with targets; commas separate several")
	flags.StringVar(&f.tokenFile, "hub-token-file", "", "file of the follower's access token for that hub")
	flags.StringVar(&f.caFile, "hub-ca-file", "", "file of the authorities that vouch for the hub's certificate")
}

// useHub adds the hub to the values and the Secret, and has this process ask it as the follower will.
func (b *bootstrap) useHub(ctx context.Context, v *chartValues, secrets map[string][]byte) error {
	f := b.hubFlags
	if f == (hubFlags{}) {
		return nil
	} else if f.url == "" || f.tokenFile == "" {
		return errors.New("a follower needs both --hub and --hub-token-file to reach targets")
	}
	hubs, err := login.ParseHubs(f.url)
	if err != nil {
		return fmt.Errorf("--hub: %w", err)
	}
	text, err := readFlagFile("hub-token-file", f.tokenFile, maxSecret)
	if err != nil {
		return err
	}
	token, err := login.ReadToken(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("--hub-token-file: %w", err)
	}
	v.Connection.URL, v.Follower.Token.Key, secrets[hubTokenKey] = strings.Join(hubs, ","), hubTokenKey, []byte(token)
	if f.caFile != "" {
		v.Connection.CA.Key = hubCAKey
		if secrets[hubCAKey], err = readFlagFile("hub-ca-file", f.caFile, maxStored); err != nil {
			return err
		}
	}
	if b.Cluster.Tenant != "" {
		v.Follower.Flags["tenant"] = b.Cluster.Tenant
	}
	if slices.ContainsFunc(hubs, isLocal) {
		b.PrintWarnings([]string{"the hub is on this machine's loopback, which a pod may not reach"})
	}
	for name, value := range map[string]string{"LOCKSTEP_HUB": f.url, "LOCKSTEP_TOKEN": token, "LOCKSTEP_HUB_CA": f.caFile} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	hub, err := b.Queue()
	if err == nil {
		_, err = hub.Targets(ctx)
	}
	if errors.Is(err, core.ErrUnavailable) {
		b.PrintWarnings([]string{fmt.Sprintf("the hub's token is not checked: %v", err)})
	} else if err != nil {
		return fmt.Errorf("try --hub-token-file: %w", err)
	}
	return nil
}

// fitHub needs the Secret's name. The file may be nil.
func (b *bootstrap) fitHub(file *stackfile.File, v *chartValues) error {
	f := &v.Follower
	if f.Token.Key != "" {
		f.Token.Name = f.SecretName
	}
	if v.Connection.CA.Key != "" {
		v.Connection.CA.Name = f.SecretName
	}
	if file == nil || !slices.ContainsFunc(file.Clusters, func(c stackfile.Cluster) bool { return c.Target }) {
		return nil
	} else if f.Token.Key == "" && len(b.values) == 0 {
		return errors.New("the stack has targets, and the follower has no way to their hub; give --hub and --hub-token-file")
	}
	// Workers do all the work, so it needs no rights where it runs.
	f.ClusterWide = f.ClusterWide && slices.ContainsFunc(file.Clusters, func(c stackfile.Cluster) bool { return !c.Target })
	return nil
}
