package argocd

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd/appset"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	group           = "argoproj.io"
	secretTypeLabel = "argocd.argoproj.io/secret-type"
)

// An object is one of any kind, with the fields that Argo CD's have.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string                  `json:"name"`
		Namespace       string                  `json:"namespace"`
		Labels          map[string]string       `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec       any            `json:"spec"`
	Status     any            `json:"status"`
	Data       map[string]any `json:"data"`
	StringData map[string]any `json:"stringData"`

	from importer.Origin
}

func parseObject(text []byte, file string, line int) (*object, error) {
	o := &object{}
	err := json.Unmarshal(text, o)
	o.from = importer.Origin{File: file, Line: line, Object: o.Kind + " " + o.Metadata.Name}
	return o, err
}

func (o *object) isArgo(kinds ...string) bool {
	return strings.HasPrefix(o.APIVersion, group+"/") && slices.Contains(kinds, o.Kind)
}

func (o *object) deploys() bool { return o.isArgo("Application", "ApplicationSet") }

// key takes Argo CD's usual namespace for a missing one, which is filled in when the object is applied.
func (o *object) key() string { return o.Kind + " " + o.namespace() + "/" + o.Metadata.Name }

func (o *object) namespace() string { return cmp.Or(o.Metadata.Namespace, "argocd") }

// cluster reads a cluster's Secret, and nothing of its credentials.
func (o *object) cluster() (c appset.Cluster, isOne bool) {
	if o.Kind != "Secret" || o.Metadata.Labels[secretTypeLabel] != "cluster" {
		return c, false
	}
	field := func(key string) string {
		plain, _ := o.StringData[key].(string)
		encoded, _ := o.Data[key].(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // The API server takes no other.
		return cmp.Or(plain, string(decoded))
	}
	// It repeats the whole Secret.
	delete(o.Metadata.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	return appset.Cluster{Name: field("name"), Server: field("server"), Project: field("project"),
		Labels: o.Metadata.Labels, Annotations: o.Metadata.Annotations}, true
}

func (r *reader) readInputs(ctx context.Context) (inputs []input, _ error) {
	for i, name := range r.Files {
		if slices.ContainsFunc(r.Files[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(name) }) {
			continue
		}
		objects, err := r.readPath(ctx, name, true)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if _, isCluster := o.cluster(); !isCluster && !o.deploys() && !o.isArgo("AppProject") {
				r.platform.Leave(o.from, "no Application was found to deploy this object; give it a release if it is still needed")
			}
		}
		inputs = append(inputs, input{name: name, objects: objects})
	}
	if r.Live != nil {
		objects, err := r.readLive(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot read Argo CD's objects in %s: %w", r.Live.Name, err)
		}
		inputs = append(inputs, input{name: r.Live.Name, objects: objects, live: true})
	}
	return inputs, nil
}

// readPath takes all of what the user has named. Of what is below that, it takes only what mentions Argo CD's objects.
func (r *reader) readPath(ctx context.Context, path string, named bool) (objects []*object, _ error) {
	info, err := os.Stat(path)
	switch {
	case path != "-" && err != nil:
		return nil, fmt.Errorf("cannot read %q: %w; name a file, a folder, a kustomization or a chart", path, textfile.WithoutPath(err))
	case path == "-", !info.IsDir():
		if !named && (!isManifestName(path) || !fileMentions(path)) {
			return nil, nil
		}
	case yaml.IsChart(path) && !named:
		if len(inspectChart(path).mentionedIn) > 0 {
			r.platform.Leave(importer.Origin{File: path}, "this chart has Applications, which depend on its values; "+
				"unless an imported Application deploys it, name it too")
		}
		return nil, nil
	case yaml.IsChart(path):
	case yaml.KustomizationIn(path) != "" && len(inspectKustomization(path).mentionedIn) > 0:
	default:
		return r.readFolder(ctx, path)
	}
	objects, err = r.render(ctx, source.Spec{Release: "argocd", Ref: chart.Ref{Location: path}}, "argocd")
	for _, o := range objects {
		if yaml.IsChart(path) {
			o.placeInChart(path)
		}
	}
	return objects, err
}

// placeInChart puts the chart's folder in place of its name, with which a template's path starts.
func (o *object) placeInChart(dir string) {
	_, template, _ := strings.Cut(o.from.File, "/")
	if file := filepath.Join(dir, template); isRegular(file) {
		o.from.File = file
	}
}

func (r *reader) readFolder(ctx context.Context, dir string) (objects []*object, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isKustomization := slices.Contains(yaml.KustomizationNames, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || isKustomization || entry.Type()&fs.ModeSymlink != 0 && !isRegular(path) {
			continue
		}
		more, err := r.readPath(ctx, path, false)
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return objects, nil
}

func (r *reader) render(ctx context.Context, spec source.Spec, namespace string) (objects []*object, _ error) {
	spec.ShowsSecrets = true
	rendered, err := r.loader.Load(ctx, spec, nil)
	if err == nil && rendered.Render != nil {
		rendered, err = rendered.Render(ctx, manifest.Basis{Namespace: namespace, Revision: 1})
	}
	if err != nil {
		return nil, err
	} else if len(rendered.Faults) > 0 {
		return nil, rendered.Redactor().Error(rendered.Faults)
	}
	r.decrypted = append(r.decrypted, rendered.Sensitive...)
	for _, m := range rendered.Objects {
		o, err := parseObject(m.JSON, m.File, m.Line)
		if err != nil && o.deploys() {
			return nil, fmt.Errorf("%s: the metadata of %s is malformed; correct it", m.Place(), m.Title())
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (r *reader) readLive(ctx context.Context) (objects []*object, _ error) {
	client, err := dynamic.NewForConfig(r.Live.Config)
	if err != nil {
		return nil, err
	}
	for _, resource := range []schema.GroupVersionResource{
		{Group: group, Version: "v1alpha1", Resource: "applicationsets"},
		{Group: group, Version: "v1alpha1", Resource: "applications"},
		{Version: "v1", Resource: "secrets"},
	} {
		var options metav1.ListOptions
		if resource.Group == "" {
			options.LabelSelector = secretTypeLabel + "=cluster"
		} else if len(r.Files) > 0 {
			continue
		}
		list, err := client.Resource(resource).Namespace(r.Live.Namespace).List(ctx, options)
		switch {
		case apierrors.IsNotFound(err):
			continue
		case apierrors.IsForbidden(err) && resource.Group == "" && len(r.Files) == 0:
			r.platform.Leave(importer.Origin{File: r.Live.Name}, "you may not list the clusters' Secrets, so a cluster that some "+
				"Applications give by name and others by address is listed twice")
			continue
		case err != nil:
			return nil, err
		}
		for _, item := range list.Items {
			text, _ := item.MarshalJSON() // It came from JSON.
			o, err := parseObject(text, r.Live.Name, 0)
			if err != nil {
				return nil, err
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}
