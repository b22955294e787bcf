package follow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const fewContexts = 5

// fitClusters names this cluster as people do, so that a check or a value that has ${context} is the same for all.
func (b *bootstrap) fitClusters(file *stackfile.File, f *followerValues, secrets map[string][]byte) error {
	own, err := b.Cluster.ReadKubeconfig()
	if err != nil {
		return err
	}
	var listed []string
	if file != nil && !file.Unlisted {
		for _, c := range file.Clusters {
			if c.Kubeconfig == nil && !c.Target {
				listed = append(listed, c.Context)
			}
		}
	}
	current := cmp.Or(b.Cluster.Context(), own.CurrentContext, defaultContext)
	if !slices.Contains(listed, current) && slices.Contains(listed, defaultContext) {
		current = defaultContext
	}
	f.Context = cmp.Or(b.inCluster, current)
	others := slices.DeleteFunc(listed, func(name string) bool { return name == f.Context })
	var stored *api.Config
	switch {
	case b.kubeconfig != "":
		stored, err = readForFollower(b.kubeconfig, others)
	case len(others) == 0:
		return nil
	case b.copyContexts:
		stored, err = selfContained(own, others)
	default:
		err = fmt.Errorf("the follower will know this cluster as %s, and has no way to %s; give --follower-kubeconfig, "+
			"--copy-contexts to store your own credentials, or --in-cluster-context if that is this cluster",
			f.Context, prose.Names(others, fewContexts))
	}
	if err != nil {
		return err
	}
	if err := api.FlattenConfig(stored); err != nil {
		return fmt.Errorf("read the kubeconfig's certificates: %w", err)
	}
	for _, name := range others {
		if cluster := stored.Clusters[stored.Contexts[name].Cluster]; cluster != nil && isLocal(cluster.Server) {
			b.PrintWarnings([]string{fmt.Sprintf("the server of %s is on this machine's loopback, which a pod may not reach", name)})
		}
	}
	f.Files = append(f.Files, "kubeconfig")
	secrets["kubeconfig"], err = clientcmd.Write(*stored)
	return err
}

func isLocal(server string) bool {
	address, err := url.Parse(server)
	return err == nil && isLoopback(net.JoinHostPort(address.Hostname(), "0"))
}

// readForFollower accepts a program, which the follower's image may have.
func readForFollower(path string, contexts []string) (*api.Config, error) {
	raw, err := readFlagFile("follower-kubeconfig", path, maxStored)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(raw)
	if err != nil || len(config.Contexts) == 0 {
		// The parser's message could quote a key.
		return nil, fmt.Errorf("%s is not a kubeconfig with a context; see what `kubectl config view` says of it", path)
	}
	for _, name := range contexts {
		if config.Contexts[name] == nil {
			return nil, fmt.Errorf("%s has no context %s, which the stack lists; add it", path, name)
		}
	}
	for _, cluster := range config.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range config.AuthInfos {
		user.LocationOfOrigin = path
	}
	return config, nil
}

// selfContained returns those contexts alone, if each can sign in without this machine.
func selfContained(all *api.Config, contexts []string) (*api.Config, error) {
	copied := api.NewConfig()
	for _, name := range contexts {
		c := all.Contexts[name]
		if c == nil || all.Clusters[c.Cluster] == nil || all.AuthInfos[c.AuthInfo] == nil {
			return nil, fmt.Errorf("your kubeconfig lacks the context %s, or its cluster or user; add it, or give --follower-kubeconfig", name)
		}
		user := all.AuthInfos[c.AuthInfo]
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" {
			return nil, fmt.Errorf("the context %s signs in by a program, a provider or a token's file, which a pod will not have; "+
				"give --follower-kubeconfig with the token of a service account there", name)
		}
		copied.Contexts[name], copied.Clusters[c.Cluster], copied.AuthInfos[c.AuthInfo] = c, all.Clusters[c.Cluster], user
	}
	return copied, nil
}

// store puts the keys in a Secret that is in no release, so that no upgrade prunes it and no history has a copy.
// Its other keys stay, for the pods that still run. Undo puts back what it had.
func (b *bootstrap) store(ctx context.Context, d *deploy.Deployment, keys map[string][]byte) (undo func(context.Context) error, _ error) {
	undo = func(context.Context) error { return nil }
	if len(keys) == 0 {
		return undo, nil
	}
	cluster, at, write := d.Clusters[0].Client(), client.Secrets.At(d.Namespace, d.Name), client.Write{Manager: "lockstep"}
	what := fmt.Sprintf("%s in Secret %s/%s", strings.Join(slices.Sorted(maps.Keys(keys)), ", "), d.Namespace, d.Name)
	if b.dryRun {
		b.Log.Line(term.Plain, "It would store %s.", what)
		return undo, nil
	}
	patch := func(ctx context.Context, data map[string][]byte) error {
		body, _ := json.Marshal(object.Map{"data": data})
		_, err := cluster.Patch(ctx, at, body, write)
		return err
	}
	raw, err := cluster.Get(ctx, at)
	if err == nil && raw == nil {
		err = createSecret(ctx, cluster, d, keys)
		undo = func(ctx context.Context) error {
			_, err := cluster.Delete(ctx, at, client.Preconditions{}, false)
			return err
		}
	} else if err == nil {
		var live struct{ Data map[string][]byte }
		if err := json.Unmarshal(raw, &live); err != nil {
			return nil, err
		}
		// A key that it lacked is null, which a patch takes out.
		before := map[string][]byte{}
		for key := range keys {
			before[key] = live.Data[key]
		}
		err, undo = patch(ctx, keys), func(ctx context.Context) error { return patch(ctx, before) }
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", what, err)
	}
	b.Log.Line(term.Plain, "Stored %s.", what)
	return undo, nil
}

func createSecret(ctx context.Context, cluster *client.Client, d *deploy.Deployment, keys map[string][]byte) error {
	write := client.Write{Manager: "lockstep", MetadataOnly: true}
	namespace := object.Encode(object.Map{"apiVersion": "v1", "kind": "Namespace", "metadata": object.Map{"name": d.Namespace}})
	_, err := cluster.Create(ctx, client.Namespaces.At("", d.Namespace), namespace, write)
	if err != nil && !client.IsConflict(err) && !client.IsForbidden(err) {
		return err
	}
	secret, _ := json.Marshal(object.Map{"apiVersion": "v1", "kind": "Secret", "metadata": object.Map{"name": d.Name}, "data": keys})
	_, err = cluster.Create(ctx, client.Secrets.At(d.Namespace, d.Name), secret, write)
	return err
}
