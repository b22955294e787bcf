package node

import (
	"context"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// environment resolves a container's variables. A simulated container needs that
// too, since a missing Secret must block it.
func (p *podRun) environment(ctx context.Context, spec *corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	if reallyRuns(p.pod) {
		var err error
		if env, err = p.providedVariables(spec); err != nil {
			return nil, err
		}
	}
	for _, from := range spec.EnvFrom {
		var s source
		switch {
		case from.SecretRef != nil:
			s = secret(from.SecretRef.Name, from.SecretRef.Optional)
		case from.ConfigMapRef != nil:
			s = configMap(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		default:
			continue
		}
		data, err := p.read(ctx, s)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	for _, v := range spec.Env {
		var err error
		switch from := v.ValueFrom; {
		case from == nil:
			env[v.Name] = expand(v.Value, env)
		case from.FieldRef != nil:
			env[v.Name] = field(p.pod, from.FieldRef.FieldPath)
		case from.ResourceFieldRef != nil:
			env[v.Name] = resourceField(p.pod, spec.Name, from.ResourceFieldRef)
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			err = p.setFromKey(ctx, env, v.Name, secret(ref.Name, ref.Optional), ref.Key)
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			err = p.setFromKey(ctx, env, v.Name, configMap(ref.Name, ref.Optional), ref.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}

func (p *podRun) setFromKey(ctx context.Context, env map[string]string, name string, s source, key string) error {
	data, err := p.read(ctx, s)
	if err != nil {
		return err
	}
	if value, ok := data[key]; ok {
		env[name] = string(value)
	} else if !s.optional {
		return missing(fmt.Sprintf("couldn't find key %s in %s %s/%s", key, s.kind, p.pod.Namespace, s.name))
	}
	return nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where NAME is set, and $$ by $, as Kubernetes does.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}
