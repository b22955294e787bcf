// Package connect reaches a cluster for what a source reads of it while it is rendered. It imports nothing of Lockstep's.
package connect

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	dialTimeout      = 8 * time.Second
	discoveryTimeout = 30 * time.Second
	// lookupTimeout is just above the server's own limit of a minute.
	lookupTimeout = 70 * time.Second
)

// To sends nothing yet. The clients' connections are closed when ctx ends:
// left idle, those of a large fleet would keep their buffers and descriptors.
func To(ctx context.Context, config *rest.Config) (*discovery.DiscoveryClient, dynamic.Interface, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, rest.NoWarnings{}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext
	context.AfterFunc(ctx, dialer.CloseAll)

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config,
		&http.Client{Transport: transport, Timeout: cmp.Or(config.Timeout, discoveryTimeout)})
	if err != nil {
		return nil, nil, err
	}
	client, err := dynamic.NewForConfigAndClient(config, &http.Client{Transport: transport, Timeout: cmp.Or(config.Timeout, lookupTimeout)})
	return server, client, err
}
