package keyref

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

func TestWhatAClusterIsAsked(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/shop/")
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/forbidden") {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"}}`)
	}))
	defer server.Close()
	reader := Reader{NoLiveSecrets: true}
	cluster := Cluster{&rest.Config{Host: server.URL}, manifest.Outlook{Shared: new(sync.Map)}}
	for _, c := range []struct {
		ref  Ref
		want string
	}{
		{Ref{Kind: ConfigMap, Name: "settings"}, "map[a:b]"},
		{Ref{Kind: ConfigMap, Name: "settings", Optional: true}, "map[a:b]"},
		{Ref{Kind: ConfigMap, Name: "forbidden", Optional: true}, "cannot read ConfigMap shop/forbidden"},
		{Ref{Kind: Secret, Name: "login"}, "Secrets may not be read here"},
		{Ref{Kind: Secret, Name: "login", Optional: true}, "is left out"},
	} {
		c.ref.Namespace = "shop"
		keys, err := reader.Read(t.Context(), c.ref, cluster)
		if got := fmt.Sprint(keys, err); !strings.Contains(got, c.want) {
			t.Errorf("%s gives %s, want %q", c.ref, got, c.want)
		}
	}
	close(asked)
	var got []string
	for path := range asked {
		got = append(got, path)
	}
	if want := []string{"configmaps/settings", "configmaps/forbidden"}; !slices.Equal(got, want) {
		t.Errorf("the cluster was asked for %q, want %q", got, want)
	}
}
