package render

import (
	"context"
	"os"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func readKustomize(ctx context.Context, location string, _ Options) (*result, error) {
	dir := location
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		dir = filepath.Dir(location)
	}
	r, file := new(result), kustomizationIn(dir)
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		r.refuse(file, "", problemAt(0, `Kustomize cannot build it; run "kubectl kustomize" for the cause`))
		return r, nil
	}
	b := new(budget)
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			r.refuse(file, resource.GetKind()+" "+resource.GetName(), problemAt(0, "cannot be written as JSON; put its keys in quotes"))
			continue
		}
		t := parseObjectJSON(data)
		r.addTree(b, file, &t)
	}
	return r, stopReason(ctx, b)
}
