package follow

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
)

const (
	defaultContext = "in-cluster"
	accountDir     = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// findClusters gives a pod's service account a context, if that is asked for or there is no other. It is put in a file at
// the start of KUBECONFIG, so that a mounted kubeconfig is still read anew, and a check's kubectl finds both.
func (s *server) findClusters(dir string) error {
	kubeconfig, err := s.Cluster.ReadKubeconfig()
	_, noHub := s.Queue()
	switch {
	case err != nil && (noHub != nil || s.inCluster != ""):
		return err
	case err != nil:
		// A stack of targets alone needs no kubeconfig, and another is refused with that error.
		return nil //nolint:nilerr // See above.
	case s.inCluster == "" && len(kubeconfig.Contexts) > 0:
		return nil
	}
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" && s.inCluster == "" && errors.Is(noHub, login.ErrNoHub) {
		return s.NoCluster()
	} else if host == "" && s.inCluster == "" {
		return noHub
	} else if host == "" || port == "" {
		return errors.New("--in-cluster-context is for a pod, and KUBERNETES_SERVICE_HOST or its port is not set")
	}
	account := cmp.Or(os.Getenv("LOCKSTEP_SERVICE_ACCOUNT_DIR"), accountDir)
	if _, err := os.Stat(filepath.Join(account, "token")); err != nil && s.inCluster == "" && noHub == nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("the pod has no service account's token; set automountServiceAccountToken, or give it a kubeconfig: %w", err)
	}
	const own = "lockstep-service-account"
	name, path := cmp.Or(s.inCluster, defaultContext), filepath.Join(dir, "in-cluster.kubeconfig")
	err = clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: own, AuthInfo: own}},
		Clusters: map[string]*api.Cluster{
			own: {Server: "https://" + net.JoinHostPort(host, port), CertificateAuthority: filepath.Join(account, "ca.crt")},
		},
		AuthInfos: map[string]*api.AuthInfo{own: {TokenFile: filepath.Join(account, "token")}},
	}, path)
	if err != nil {
		return err
	}
	paths := append([]string{path}, clientcmd.NewDefaultClientConfigLoadingRules().Precedence...)
	if s.Cluster.Kubeconfig != "" {
		mounted, _ := filepath.Abs(s.Cluster.Kubeconfig)
		paths, s.Cluster.Kubeconfig = []string{path, mounted}, ""
	}
	return os.Setenv(clientcmd.RecommendedConfigPathEnvVar, strings.Join(paths, string(filepath.ListSeparator)))
}
