package stackfile

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAnEarlierFilesDiscoveryNeedsNoCluster(t *testing.T) {
	kubeconfig := base64.StdEncoding.EncodeToString(
		[]byte("{contexts: [{name: a, context: {cluster: a, user: a}}], clusters: [{name: a}], users: [{name: a}]}"))
	management := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := `{"apiVersion": "v1", "kind": "ClusterList", "items": [{"metadata": {"name": "edge"}}]}`
		if strings.Contains(r.URL.Path, "/secrets/") {
			body = `{"apiVersion": "v1", "kind": "Secret", "data": {"value": "` + kubeconfig + `"}}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	defer management.Close()
	parse := func(o Options, selector string) (*File, error) {
		return o.Parse(t.Context(), "fleet.yaml", []byte("clusters: [{context: hub}, {clusterAPI: {context: hub, selector: "+selector+"}}]"))
	}
	first, err := parse(Options{Dial: func(string) (*rest.Config, error) { return &rest.Config{Host: management.URL}, nil }}, "a")
	if err != nil {
		t.Fatal(err)
	}
	if again, err := parse(Options{Listed: first.Listed}, "a"); err != nil || len(again.Clusters) != 2 {
		t.Errorf("the same entry gives %v, %v", again, err)
	}
	if _, err := parse(Options{Listed: first.Listed}, "b"); err == nil {
		t.Error("another selector has found clusters")
	}
}
