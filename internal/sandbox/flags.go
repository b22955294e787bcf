package sandbox

import (
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/node"
)

// The programs run in their cluster's folder, and every path here is relative to
// it. That keeps socket addresses short, however long the folder's path is.
const (
	// etcd accepts a socket only if its name looks like a host and a port.
	etcdSocket     = "etcd:0"
	etcdPeerSocket = "etcd-peer:0"
	egressSocket   = "egress.sock"

	admissionFile         = "admission.yaml"
	egressFile            = "egress.yaml"
	controllersKubeconfig = "controllers.kubeconfig"

	serviceRange = "127.96.0.0/16"
)

// egressSelector sends everything that the API server dials, etcd aside, to the
// sandbox's proxy.
const egressSelector = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
`

// etcdFlags suit etcd 3.4 to 3.7.
func etcdFlags() []string {
	return []string{
		"--data-dir=etcd",
		"--listen-client-urls=unix://" + etcdSocket,
		"--advertise-client-urls=unix://" + etcdSocket,
		"--listen-peer-urls=unix://" + etcdPeerSocket,
		"--initial-advertise-peer-urls=unix://" + etcdPeerSocket,
		"--initial-cluster=default=unix://" + etcdPeerSocket,
		"--enable-grpc-gateway=false",
		// A sandbox is never restarted, so its data need not survive a crash.
		"--unsafe-no-fsync",
		// A benchmark can write more than the default 2 GiB between compactions.
		"--quota-backend-bytes=8589934592",
		"--logger=zap",
		"--log-level=warn",
	}
}

func apiServerFlags(port int, o Options) []string {
	services := serviceRange
	if o.GuestServices {
		services = node.GuestServiceRange
	}
	flags := []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(port),
		"--advertise-address=127.0.0.1",
		// The "kubernetes" Service cannot have a loopback endpoint.
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + services,
		"--egress-selector-config-file=" + egressFile,

		"--tls-cert-file=apiserver.crt",
		"--tls-private-key-file=apiserver.key",
		"--client-ca-file=ca.crt",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tokens.key",
		"--service-account-signing-key-file=tokens.key",

		"--kubelet-certificate-authority=node-ca.crt",
		"--kubelet-client-certificate=node-client.crt",
		"--kubelet-client-key=node-client.key",
		"--kubelet-preferred-address-types=InternalIP",

		"--requestheader-client-ca-file=front-proxy-ca.crt",
		"--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=front-proxy.crt",
		"--proxy-client-key-file=front-proxy.key",

		"--allow-privileged",
		// Only the node lifecycle controller would lift a new Node's taint.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if o.Frugal {
		flags = append(flags, "--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
			"--etcd-count-metric-poll-period=0")
	}
	if o.Admission != "" {
		flags = append(flags, "--admission-control-config-file="+admissionFile)
	}
	return flags
}

func controllerManagerFlags() []string {
	return []string{
		"--kubeconfig=" + controllersKubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		// The node sends no heartbeats, has no disks to attach, and grows volumes
		// itself. The controllers that call a cloud do not run without one.
		"--controllers=*,-node-lifecycle-controller,-persistentvolume-attach-detach-controller,-persistentvolume-expander-controller",
		// The default is a system folder, which it would try to create.
		"--flex-volume-plugin-dir=flexvolume",

		"--root-ca-file=ca.crt",
		"--service-account-private-key-file=tokens.key",
		"--cluster-signing-cert-file=ca.crt",
		"--cluster-signing-key-file=ca.key",

		"--kube-api-qps=2000",
		"--kube-api-burst=4000",
		"--concurrent-deployment-syncs=16",
		"--concurrent-replicaset-syncs=16",
		"--concurrent-statefulset-syncs=16",
		"--concurrent-daemonset-syncs=8",
		"--concurrent-job-syncs=16",
		"--concurrent-endpoint-syncs=16",
		"--concurrent-service-endpoint-syncs=16",
		// The binder retries a lost race only at its next pass, 15 s by default.
		"--pvclaimbinder-sync-period=2s",
	}
}
