//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/seats/compile"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
	"github.com/lockstep-fleet/lockstep/lease"
)

// seatTurn speaks to a hub as a seat's runtime does, within one turn.
type seatTurn struct {
	t       *testing.T
	admin   hubUser
	client  platform.Client
	request platform.CallRequest
	// secret must be in no answer.
	secret string
}

// seatOfStack starts a hub, a worker that reports the stack's home to it, and a seat that may edit the folder a.
func seatOfStack(f followed, repository, token string) seatTurn {
	t, ctx := f.t, f.t.Context()
	c := &seatRig{url: "http://" + loopbackAddress(t), dir: t.TempDir()}
	env := []string{"LOCKSTEP_HUB=" + c.url, "LOCKSTEP_TOKEN=" + hubtest.AdminToken, "LOCKSTEP_ADMIN_TOKEN=" + hubtest.AdminToken}
	c.admin = newHubUser(t, env...)
	c.startHub()
	// The cluster is shared, and other tests have stacks of this name.
	limited := kubetest.ProxyEach(t, map[string]*rest.Config{"east": f.in["east"].Config},
		func(_ string, r kubetest.Request) (*http.Response, error) {
			if r.URL.Path == "/api/v1/secrets" || r.URL.Path == "/api/v1/namespaces" && r.Method == http.MethodGet {
				return kubetest.Reply(http.StatusForbidden, "only one namespace")
			}
			return r.Forward()
		})
	newHubUser(t, append(env, "KUBECONFIG="+limited)...).run("worker", "edge", "-n", f.Namespace, "--report-interval=200ms")
	org := &v1alpha1.AgentOrganization{ObjectMeta: named("ops")}
	must(0, yaml.UnmarshalStrict(fmt.Appendf(nil, `
seats: [{name: fixer, limits: {toolCallsPerTurn: 10000}}]
harnessProfiles: [{name: default, image: i, command: [h]}]
connections: [{name: git, secretRef: {name: keys, key: git}, repository: {url: %q, stacks: [platform], paths: [a/]}}]
grants:
- {to: "seat:fixer", actions: [cluster.read], resource: "cluster:east"}
- {to: "seat:fixer", actions: [stack.propose], resource: "stack:platform"}`, repository), &org.Spec))(t)
	compiled := must(compile.Compile(org, compile.Builtin()))(t)
	as := func(token string) platform.Client {
		return platform.Client{Hub: must(hubclient.New([]string{c.url}, login.Fixed(token), nil))(t)}
	}
	operator := as(hubtest.AdminToken)
	must(operator.Sync(ctx, platform.SyncRequest{Cluster: "east", Organization: compiled.Organization,
		Secrets: map[string]string{"git": token}}))(t)
	own := must(operator.Credential(ctx, "ops", "fixer", platform.CredentialRequest{Cluster: "east"}))(t).Token
	s := seatTurn{t: t, admin: c.admin, client: as(own), secret: token}
	self := must(s.client.Self(ctx))(t)
	keeper := lease.Keeper{Client: hubtest.Client(t, own, c.url), Namespace: self.LeaseNamespace, Name: self.LeaseName,
		Holder: "pod", TTL: time.Minute}
	tenure := must(keeper.Acquire(ctx))(t)
	t.Cleanup(tenure.Abandon)
	s.request.FencingToken = tenure.Token()
	must(s.client.Begin(ctx, platform.BeginRequest{Fence: s.request.Fence, Revision: compiled.Seats[0].Revision}))(t)
	must(operator.Send(ctx, "ops", "fixer", platform.SendRequest{Text: "work"}))(t)
	s.request.Turn = must(s.client.Receive(ctx, platform.ReceiveRequest{Fence: s.request.Fence, WaitSeconds: 30}))(t).ID
	return s
}

func (s seatTurn) call(tool, arguments string, texts []string) (answer string, complete bool) {
	s.t.Helper()
	s.request.Tool, s.request.Arguments = tool, json.RawMessage(arguments)
	called := must(s.client.Call(s.t.Context(), s.request))(s.t)
	answer = string(called.Result) + called.Refused
	if strings.Contains(answer, s.secret) {
		s.t.Errorf("%s gave the forge's token", tool)
	}
	return answer, !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) })
}

func (s seatTurn) gives(tool, arguments string, texts ...string) {
	s.t.Helper()
	if answer, complete := s.call(tool, arguments, texts); !complete {
		s.t.Fatalf("%s gave %s, want %q", tool, answer, texts)
	}
}

// comesTo is gives for what waits on a report.
func (s seatTurn) comesTo(tool, arguments string, texts ...string) {
	s.t.Helper()
	answer, complete := "", false
	defer func() {
		if !complete {
			s.t.Log(answer)
		}
	}()
	kubetest.Eventually(s.t, fmt.Sprint(tool, " to give ", texts), func() bool {
		answer, complete = s.call(tool, arguments, texts)
		return complete
	})
}
