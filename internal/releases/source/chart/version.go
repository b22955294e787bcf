package chart

import (
	"context"
	"encoding/json"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// serverVersion also finds out soon that a cluster is cut off. By default,
// client-go tries a broken connection again for ten seconds.
func serverVersion(ctx context.Context, server *discovery.DiscoveryClient) (common.KubeVersion, error) {
	body, err := server.RESTClient().Get().AbsPath("/version").MaxRetries(1).Do(ctx).Raw()
	if apierrors.IsTooManyRequests(err) {
		// A server that is only busy gets the usual patience.
		body, err = server.RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	}
	if err != nil {
		return common.KubeVersion{}, err
	}
	var v version.Info
	if err := json.Unmarshal(body, &v); err != nil {
		return common.KubeVersion{}, fmt.Errorf("the answer to /version is not from a Kubernetes API server: %w", err)
	}
	return common.KubeVersion{Version: v.GitVersion, Major: v.Major, Minor: v.Minor}, nil
}
