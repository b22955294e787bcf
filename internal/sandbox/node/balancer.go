package node

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// startBalancer gives each LoadBalancer an address in 127.97.0.0/16. It ends like
// the Service's cluster IP, so it is unique without being allocated.
func (n *Node) startBalancer(seen *watches) error {
	return reconcile(n.tasks, seen.balancers, newQueue(), 2, func(ctx context.Context, uid types.UID) error {
		service := seen.balancers.get(uid)
		// A class asks for some other implementation.
		if service == nil || service.Spec.LoadBalancerClass != nil || len(service.Status.LoadBalancer.Ingress) > 0 {
			return nil
		}
		clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP)
		if err != nil {
			return err
		}
		ip := clusterIP.As4()
		ip[1] = 97
		service = service.DeepCopy()
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: netip.AddrFrom4(ip).String()}}
		_, err = n.asController.Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
		return err
	})
}
