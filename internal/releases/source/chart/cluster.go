package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/connect"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// A cluster is what one call of Render knows of the API server.
type cluster struct {
	client  func() (dynamic.Interface, error)
	version common.KubeVersion
	// served holds each "group/version" and "group/version/Kind".
	served map[string]bool
	// sorted is served as a list. Both may be shared with other calls.
	sorted    []string
	resources map[schema.GroupVersionKind]metav1.APIResource
	broken    map[schema.GroupVersion]error
}

// discover returns nil without a config. Its connections last until ctx ends.
func discover(ctx context.Context, config *rest.Config) (*cluster, error) {
	if config == nil {
		return nil, nil
	}
	server, client, err := connect.To(ctx, config)
	if err != nil {
		return nil, err
	}
	c := &cluster{client: func() (dynamic.Interface, error) { return client, nil }, served: map[string]bool{},
		resources: map[schema.GroupVersionKind]metav1.APIResource{}}
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		c.version, err = serverVersion(ctx, server)
		return err
	})
	both.Go(func() (err error) {
		// The method of the same name would ask again because of a broken group.
		groups, lists, err = discovery.ServerGroupsAndResourcesWithContext(ctx, server)
		if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
			c.broken, err = partial.Groups, nil
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	for _, group := range groups {
		for _, v := range group.Versions {
			c.served[v.GroupVersion] = true
		}
	}
	for version := range c.broken {
		c.served[version.String()] = true
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			c.served[list.GroupVersion+"/"+r.Kind] = true
			if !strings.Contains(r.Name, "/") {
				c.resources[schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)] = r
			}
		}
	}
	c.sorted = slices.Sorted(maps.Keys(c.served))
	return c, nil
}

// cluster is discover for a call that may share its findings with others.
func (t Target) cluster(ctx context.Context) (*cluster, error) {
	if t.Outlook.Shared == nil || t.Config == nil {
		return discover(ctx, t.Config)
	}
	once, _ := t.Outlook.Shared.LoadOrStore(t.Config, sync.OnceValues(func() (*cluster, error) {
		ctx, disconnect := context.WithCancel(context.WithoutCancel(ctx))
		defer disconnect()
		return discover(ctx, t.Config)
	}))
	shared, err := once.(func() (*cluster, error))()
	if err != nil {
		return nil, err
	}
	own := *shared
	own.client = sync.OnceValues(func() (dynamic.Interface, error) {
		_, client, err := connect.To(ctx, t.Config)
		return client, err
	})
	return &own, nil
}

// apiVersionOf takes "group/version/Kind", or just "group/version".
func apiVersionOf(kind string) string {
	if strings.Count(kind, "/") < 2 {
		return kind
	}
	return path.Dir(kind)
}

// expect counts as served a chart's own definitions, which Helm installs before it renders, and
// those of the releases that it needs. Charts test for them.
func (c *cluster) expect(kinds []string) {
	if !slices.ContainsFunc(kinds, func(kind string) bool { return !c.served[kind] }) {
		return
	}
	c.served = maps.Clone(c.served)
	for _, kind := range kinds {
		c.served[kind], c.served[apiVersionOf(kind)] = true, true
	}
	c.sorted = slices.Sorted(maps.Keys(c.served))
}

func (c *cluster) warnings() (all []string) {
	for version := range c.broken {
		all = append(all, fmt.Sprintf("the API %s does not answer, so its kinds are unknown; repair or delete its APIService", version))
	}
	slices.Sort(all)
	return all
}

// checkKnown refuses a chart that asks for a kind of an API that does not answer.
// Taking the kind for absent could drop objects, and so prune them.
func (c *cluster) checkKnown(chart *chartv2.Chart) error {
	if c == nil {
		return nil
	}
	for version := range c.broken {
		asks := regexp.MustCompile(`"` + regexp.QuoteMeta(version.String()) + `/[A-Z]`)
		for _, template := range chart.Templates {
			if asks.Match(template.Data) {
				return fmt.Errorf("%s asks for a kind of the API %s, which does not answer; repair its APIService", template.Name, version)
			}
		}
	}
	for _, sub := range chart.Dependencies() {
		if err := c.checkKnown(sub); err != nil {
			return err
		}
	}
	return nil
}

// capabilities are the cluster's, or Helm's defaults if c is nil, with the
// target's own on top.
func (t Target) capabilities(c *cluster) (*common.Capabilities, error) {
	all := common.DefaultCapabilities.Copy()
	if c != nil {
		all.KubeVersion, all.APIVersions = c.version, c.sorted
	} else {
		for _, kind := range slices.Sorted(slices.Values(t.Outlook.Kinds)) {
			all.APIVersions = slices.Concat(all.APIVersions, []string{apiVersionOf(kind), kind})
		}
	}
	all.APIVersions = slices.Concat(all.APIVersions, t.APIVersions)
	if t.KubeVersion != "" {
		version, err := common.ParseKubeVersion(t.KubeVersion)
		if err != nil {
			return nil, remedy.Errorf("%s %q is not a version; write one such as 1.34.0", remedy.KubeVersion, t.KubeVersion)
		}
		all.KubeVersion = *version
	}
	return all, nil
}
