package preview

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// A guard is a preview's only way to the clusters. It passes on reads and dry runs, and has no Secrets but Lockstep's records.
type guard struct {
	url, token string
	clusters   []http.Handler
	stop       func()
}

func (p *Previewer) startGuard(clusters []stackfile.Cluster) (*guard, error) {
	g := &guard{token: rand.Text()}
	for _, c := range clusters {
		config, err := p.Connect(c)
		if err != nil {
			return nil, err
		}
		proxy, err := p.proxyTo(config)
		if err != nil {
			return nil, err
		}
		g.clusters = append(g.clusters, proxy)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: g, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	g.url, g.stop = "http://"+listener.Addr().String(), func() { _ = server.Close() }
	return g, nil
}

func (p *Previewer) proxyTo(config *rest.Config) (http.Handler, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.UserAgent += " preview"
	transport, err := rest.TransportFor(config)
	return &httputil.ReverseProxy{
		Transport: transport, ErrorLog: slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			// Others could choose the user, or switch the protocol.
			r.Out.Header = http.Header{"Accept": r.In.Header["Accept"], "Content-Type": r.In.Header["Content-Type"]}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			p.Log.Debug("a preview cannot reach a cluster", "error", err)
			refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "the follower cannot reach it", nil)
		},
	}, err
}

var (
	discoveryPath = regexp.MustCompile(`^/(version|openapi/.*|api(/v1)?|apis(/[^/]+){0,2})$`)
	// objectPath has no subresource, since some of those run a command, or call a pod.
	objectPath = regexp.MustCompile(`^/(api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?/([^/]+)(?:/([^/]+))?$`)
	// recordName and recordLabel are those of the Secrets in which Lockstep keeps releases and ledgers.
	recordName = regexp.MustCompile(`^lockstep-(head|chunk|fleet|stack|stack-chunk)\.`)
)

const recordLabel = "lockstep.dev/state"

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	cluster, err := strconv.ParseUint(number, 10, 32)
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+g.token)) != 1 ||
		err != nil || int(cluster) >= len(g.clusters) {
		refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "this is only for a preview", nil)
		return
	}
	r.URL.Path, r.URL.RawPath = path.Clean("/"+rest), ""
	query, reads := r.URL.Query(), r.Method == http.MethodGet
	parts := objectPath.FindStringSubmatch(r.URL.Path)
	switch {
	case reads && discoveryPath.MatchString(r.URL.Path):
	// "watch" and "proxy" are old prefixes of a resource's path.
	case parts == nil, parts[2] == "watch", parts[2] == "proxy", !reads && (parts[2] == "secrets" && parts[1] == "api/v1" || !isDryRun(r)):
		refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprintf("a preview may not %s %s", r.Method, r.URL.Path), nil)
		return
	case parts[1] != "api/v1" || parts[2] != "secrets":
	case parts[3] == "":
		query.Set("labelSelector", strings.TrimSuffix(recordLabel+","+query.Get("labelSelector"), ","))
	case !recordName.MatchString(parts[3]):
		refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "a preview reads no Secret",
			&metav1.StatusDetails{Kind: "secrets", Name: parts[3]})
		return
	}
	r.URL.RawQuery = query.Encode()
	g.clusters[cluster].ServeHTTP(w, r)
}

// maxDeleteOptions is far more than a UID and a version need.
const maxDeleteOptions = 4096

func isDryRun(r *http.Request) bool {
	all := []string{metav1.DryRunAll}
	if r.Method != http.MethodDelete {
		return slices.Equal(r.URL.Query()["dryRun"], all)
	}
	// The server takes a deletion's options from its body, so it gets those that were checked.
	var options metav1.DeleteOptions
	if json.NewDecoder(io.LimitReader(r.Body, maxDeleteOptions)).Decode(&options) != nil || !slices.Equal(options.DryRun, all) {
		return false
	}
	body, err := json.Marshal(options)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err == nil
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string, details *metav1.StatusDetails) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message, Details: details})
}
