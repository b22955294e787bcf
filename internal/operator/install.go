package operator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/operator/admit"
)

const (
	installTimeout = time.Minute
	pollInterval   = 50 * time.Millisecond
)

// install makes the CRD and the namespace. The webhook configurations are left to
// the leader, whose address they may carry.
func install(ctx context.Context, c client.Client, namespace string) error {
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(v1alpha1.BerthLeaseCRD), crd); err != nil {
		return err
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(crd), client.ForceOwnership); err != nil {
		return fmt.Errorf("install the CRD of BerthLease: %w", err)
	}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create namespace %s: %w", namespace, err)
	}
	var last error
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, installTimeout, true, func(ctx context.Context) (bool, error) {
		last = installed(ctx, c, namespace)
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("the API server does not serve the new CRD: %w", last)
	}
	return nil
}

func installed(ctx context.Context, c client.Client, namespace string) error {
	err := c.List(ctx, &v1alpha1.BerthLeaseList{}, client.InNamespace(namespace), client.Limit(1))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return admit.ErrNotInstalled
	} else if err != nil {
		return fmt.Errorf("list BerthLeases: %w", err)
	}
	return nil
}
