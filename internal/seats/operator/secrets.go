package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/operator/sendto"
)

// readSecrets asks again from time to time, as the right to watch Secrets would be the right
// to read them all.
func (r *OrganizationReconciler) readSecrets(ctx context.Context, org *v1alpha1.AgentOrganization, m *memory) error {
	if r.Now().Sub(m.secretsAt) < cmp.Or(r.VerifyRetry, defaultRetry) {
		return nil
	}
	secrets := map[string]string{}
	for _, c := range m.result.Connections {
		ref, has := m.result.Secrets[c.Name]
		if !has {
			continue
		}
		secret := &corev1.Secret{}
		err := r.Live.Get(ctx, client.ObjectKey{Namespace: org.Namespace, Name: ref.Name}, secret)
		if err == nil && c.HTTP != nil {
			err = sendto.Check(secret, ref.Key, c.HTTP.BaseURL)
		} else if err == nil && c.Repository != nil {
			err = sendto.Check(secret, ref.Key, c.Repository.Server())
		} else if err == nil {
			err = sendto.CheckWebhook(secret, ref.Key, org.Name)
		}
		if err != nil {
			return fmt.Errorf("connection %s: %w", c.Name, err)
		}
		// A value that was read from a file often ends in a line feed.
		if secrets[c.Name] = strings.TrimSpace(string(secret.Data[ref.Key])); secrets[c.Name] == "" {
			return fmt.Errorf("connection %s: Secret %s has no value for the key %s", c.Name, ref.Name, ref.Key)
		}
	}
	variables := sendto.Variables{Reader: r.Live, Organization: client.ObjectKeyFromObject(org)}
	for _, name := range slices.Sorted(maps.Keys(m.result.Pods)) {
		if err := variables.Check(ctx, m.result.Pods[name].Harness.Env); err != nil {
			return err
		}
	}
	m.secrets, m.secretsAt = secrets, r.Now()
	return nil
}

// stopUnoffered stops each seat that has a key which is offered no longer, even in a turn, since
// its container would get the present value at any restart. The backend does not wake it again.
func (r *OrganizationReconciler) stopUnoffered(ctx context.Context, org *v1alpha1.AgentOrganization, seats seatSet) error {
	variables := sendto.Variables{Reader: r.Live, Organization: client.ObjectKeyFromObject(org)}
	for _, seat := range seats {
		for variable := range slices.Chunk(seat.Spec.Harness.Env, 1) {
			if !errors.Is(variables.Check(ctx, variable), sendto.ErrNotOffered) {
				continue
			}
			workload, err := r.Backend.Observe(ctx, seat, false)
			if err == nil && workload.Up {
				err = r.Backend.Scale(ctx, seat, workload, false)
			}
			if err != nil {
				return fmt.Errorf("stop seat %s: %w", seat.Name, err)
			}
			break
		}
	}
	return nil
}
