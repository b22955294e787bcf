package follow

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
)

func TestMetrics_NeedATokenBeyondLoopback(t *testing.T) {
	for address, want := range map[string]int{
		":8471": 401, "0.0.0.0:8471": 401, "[::]:8471": 401, "follower.example.com:80": 401, "127.0.0.1:1": 404, "[::1]:1": 404,
	} {
		reply := httptest.NewRecorder()
		(&server{}).guardMetrics(http.NotFoundHandler(), isLoopback(address)).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if reply.Code != want {
			t.Errorf("%s gives %d, want %d", address, reply.Code, want)
		}
	}
}

func TestAPodWithNoKubeconfig_UsesItsAccount(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBECONFIG", filepath.Join(dir, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "::1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "6443")
	t.Setenv("LOCKSTEP_SERVICE_ACCOUNT_DIR", dir)
	s := &server{Env: &command.Env{}}
	if err := s.findClusters(dir); err == nil || !strings.Contains(err.Error(), "automountServiceAccountToken") {
		t.Errorf("without a token: %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte("token"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.findClusters(dir); err != nil {
		t.Fatal(err)
	}
	config, err := s.Cluster.ReadKubeconfig()
	if err != nil || config.CurrentContext != "in-cluster" {
		t.Fatalf("%v: %v", err, config)
	}
	if config.Clusters[config.Contexts["in-cluster"].Cluster].Server != "https://[::1]:6443" {
		t.Errorf("the clusters are %v", config.Clusters)
	}
}
