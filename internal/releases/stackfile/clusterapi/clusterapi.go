// Package clusterapi lists the clusters that Cluster API manages, with the way to each.
package clusterapi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

const (
	discoveryTimeout  = 30 * time.Second
	discoveryParallel = 32
)

// Cluster has no Kubeconfig while it is being made. One that it has holds credentials, and one context, of its name.
type Cluster struct {
	Name       string
	Labels     map[string]string
	Kubeconfig *api.Config
}

// List asks a management cluster. It leaves out the clusters that are being deleted, and refuses more than limit.
func List(ctx context.Context, config *rest.Config, namespace, selector string, limit int) ([]Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, discoveryTimeout, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	objects, err := clusterObjects(ctx, client, namespace, selector, limit)
	if err != nil {
		return nil, err
	}
	// Asking by name needs no right to list, and leaves the clusters' CA keys where they are.
	secrets := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(namespace)
	found := make([]Cluster, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(discoveryParallel)
	for i, o := range objects {
		group.Go(func() (err error) {
			found[i] = Cluster{Name: o.GetName(), Labels: o.GetLabels()}
			found[i].Kubeconfig, err = kubeconfigOf(ctx, secrets, &o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

func clusterObjects(
	ctx context.Context, client dynamic.Interface, namespace, selector string, limit int,
) ([]unstructured.Unstructured, error) {
	for _, version := range []string{"v1beta2", "v1beta1"} {
		clusters := client.Resource(schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: version, Resource: "clusters"})
		list, err := clusters.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: int64(limit)})
		switch {
		case apierrors.IsNotFound(err):
			continue
		case err != nil:
			return nil, err
		case list.GetContinue() != "":
			return nil, fmt.Errorf("there are more than the limit of %d; add a selector", limit)
		}
		return slices.DeleteFunc(list.Items, func(o unstructured.Unstructured) bool { return o.GetDeletionTimestamp() != nil }), nil
	}
	return nil, errors.New("it serves no Cluster API (cluster.x-k8s.io, v1beta2 or v1beta1); name the management cluster's context")
}

// kubeconfigOf returns nil for a cluster that is still being made.
func kubeconfigOf(ctx context.Context, secrets dynamic.ResourceInterface, cluster *unstructured.Unstructured) (*api.Config, error) {
	phase, _, _ := unstructured.NestedString(cluster.Object, "status", "phase")
	name := cluster.GetName() + "-kubeconfig"
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && slices.Contains([]string{"", "Pending", "Provisioning"}, phase) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", "value")
	text, _ := base64.StdEncoding.DecodeString(encoded)
	config, err := selfContained(text, cluster.GetName())
	if err != nil {
		return nil, fmt.Errorf("the Secret %s %w", name, err)
	}
	return config, nil
}

// selfContained returns a kubeconfig's current context under a new name. Whoever can write
// a Secret must not thereby run a program here, or have a local file sent to a server.
func selfContained(text []byte, name string) (*api.Config, error) {
	loaded, err := clientcmd.Load(text)
	if err != nil || len(loaded.Contexts) == 0 {
		// The parser's message could quote a key.
		return nil, errors.New(`has no kubeconfig under the key "value"; repair it`)
	}
	current := loaded.Contexts[loaded.CurrentContext]
	if len(loaded.Contexts) == 1 {
		for _, only := range loaded.Contexts {
			current = only
		}
	}
	if current == nil || loaded.Clusters[current.Cluster] == nil || loaded.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("has a kubeconfig without a current context, or without its cluster or user; repair it")
	}
	server, user := loaded.Clusters[current.Cluster], loaded.AuthInfos[current.AuthInfo]
	if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientCertificate+user.ClientKey+server.CertificateAuthority != "" {
		return nil, errors.New("has a kubeconfig that runs a program or reads a local file, which a discovered one may not; " +
			"leave the cluster out with a selector, and list it by a context of your own")
	}
	return &api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{name: server},
		AuthInfos:      map[string]*api.AuthInfo{name: user},
	}, nil
}
