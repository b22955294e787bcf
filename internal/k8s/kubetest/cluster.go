// Package kubetest is the tests' own view of a cluster. It goes through
// client-go, so that what it reports does not depend on the code under test.
// Only tests may import it.
package kubetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// Fataler is the part of a test, or of a test script, that a Cluster needs.
type Fataler interface {
	Fatalf(format string, args ...any)
}

// Cluster acts as an administrator in one namespace. Objects are named
// "Kind/name", and a custom resource "group/version/Kind/name".
type Cluster struct {
	Namespace string
	Config    *rest.Config
	t         Fataler
	dynamic   dynamic.Interface
}

// New returns a Cluster that fails t on any error.
func New(t Fataler, config *rest.Config, namespace string) *Cluster {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	return &Cluster{Namespace: namespace, Config: config, t: t, dynamic: dynamic.NewForConfigOrDie(config)}
}

// apiVersions lists the built-in kinds outside the core group that tests use.
var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1",
	"HorizontalPodAutoscaler": "autoscaling/v2", "Lease": "coordination.k8s.io/v1", "StorageClass": "storage.k8s.io/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1", "ClusterRole": "rbac.authorization.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}

var clusterScoped = map[string]bool{
	"Namespace": true, "Node": true, "StorageClass": true, "ClusterRole": true, "CustomResourceDefinition": true, "APIService": true,
	"ValidatingWebhookConfiguration": true, "ValidatingAdmissionPolicy": true, "ValidatingAdmissionPolicyBinding": true,
	"PriorityClass": true, "PersistentVolume": true, "MutatingWebhookConfiguration": true,
}

func (c *Cluster) resource(apiVersion, kind string) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	if clusterScoped[kind] {
		return c.dynamic.Resource(plural)
	}
	return c.dynamic.Resource(plural).Namespace(c.Namespace)
}

func (c *Cluster) locate(object string) (dynamic.ResourceInterface, string) {
	parts := strings.Split(object, "/")
	kind, name := parts[len(parts)-2], parts[len(parts)-1]
	apiVersion := cmp.Or(strings.Join(parts[:len(parts)-2], "/"), apiVersions[kind], "v1")
	return c.resource(apiVersion, kind), name
}

func (c *Cluster) must(what string, err error) {
	if err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

// Get returns nil for an object that does not exist.
func (c *Cluster) Get(object string) *unstructured.Unstructured {
	resource, name := c.locate(object)
	u, err := resource.Get(context.Background(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.must("get "+object, err)
	return u
}

func (c *Cluster) List(kind string) []unstructured.Unstructured {
	resource, _ := c.locate(kind + "/")
	list, err := resource.List(context.Background(), metav1.ListOptions{})
	c.must("list "+kind, err)
	return list.Items
}

// Field returns the value at a dotted path as text: "<absent>" if the object is
// missing, and "<none>" if the field is. A number in the path indexes a list.
func (c *Cluster) Field(object, path string) string {
	u := c.Get(object)
	if u == nil {
		return "<absent>"
	}
	var value any = u.Object
	for key := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok {
			value = nil
			if i := int(key[0] - '0'); i < len(list) {
				value = list[i]
			}
		} else {
			parent, _ := value.(map[string]any)
			value = parent[key]
		}
	}
	switch value := value.(type) {
	case nil:
		return "<none>"
	case string:
		return value
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// Apply is a forced server-side apply of YAML documents by manager.
func (c *Cluster) Apply(manager, documents string) {
	c.each(documents, func(r dynamic.ResourceInterface, u *unstructured.Unstructured) error {
		_, err := r.Apply(context.Background(), u.GetName(), u, metav1.ApplyOptions{FieldManager: manager, Force: true})
		return err
	})
}

// Create posts YAML documents, as client-side tools do.
func (c *Cluster) Create(manager, documents string) {
	c.each(documents, func(r dynamic.ResourceInterface, u *unstructured.Unstructured) error {
		_, err := r.Create(context.Background(), u, metav1.CreateOptions{FieldManager: manager})
		return err
	})
}

func (c *Cluster) each(documents string, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) {
	for document := range strings.SplitSeq("\n"+documents, "\n---\n") {
		if strings.TrimSpace(document) == "" {
			continue
		}
		u := &unstructured.Unstructured{}
		c.must("parse a manifest", yaml.Unmarshal([]byte(document), u))
		c.must("write "+u.GetKind()+"/"+u.GetName(), do(c.resource(u.GetAPIVersion(), u.GetKind()), u))
	}
}

// Patch sends a patch, written as YAML, by manager: a strategic one to a
// built-in kind, and a merge patch to a custom resource.
func (c *Cluster) Patch(manager, object, patch string, subresource ...string) {
	resource, name := c.locate(object)
	body, err := yaml.YAMLToJSON([]byte(patch))
	c.must("parse a patch", err)
	kind := types.StrategicMergePatchType
	if strings.Count(object, "/") > 1 {
		kind = types.MergePatchType
	}
	_, err = resource.Patch(context.Background(), name, kind, body, metav1.PatchOptions{FieldManager: manager}, subresource...)
	c.must("patch "+object, err)
}

// Delete deletes an object if it exists, and does not wait.
func (c *Cluster) Delete(object string) {
	resource, name := c.locate(object)
	if err := resource.Delete(context.Background(), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		c.must("delete "+object, err)
	}
}

// Await waits until a field has a value.
func (c *Cluster) Await(object, path, want string) {
	Eventually(c.t, fmt.Sprintf("%s to have %s = %s", object, path, want), func() bool { return c.Field(object, path) == want })
}

// Eventually waits for a condition, far longer than it should need. It asks less often as
// time passes, since asking takes the processor from what it waits for.
func Eventually(t Fataler, what string, holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(25*time.Millisecond + min(time.Since(start)/10, 175*time.Millisecond)) {
		if time.Since(start) > 90*time.Second {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
