package health

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
)

// Subject is an object whose health matters, as it was last seen.
type Subject struct {
	client.Target
	Report Report
}

func (s *Subject) String() string {
	return s.Kind + " " + strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")
}

// awaitsPods reports whether the subject may be held back by a pod.
func (s *Subject) awaitsPods() bool { return s.Report.State != Healthy && s.Report.template != "" }

// finding ties a pod that is not ready to its workload.
type finding struct {
	subject *Subject
	pod     pod
	// outdated marks a pod of an earlier template.
	outdated bool
}

func (f finding) String() string {
	if f.pod.problem != "" {
		return "pod " + f.pod.name + " " + f.pod.problem
	}
	return "pod " + f.pod.name + " " + f.pod.note
}

// diagnose finds, for the pods of one namespace that have something to say, the
// subjects that they belong to. A failed read only leaves a pod unexplained.
func diagnose(ctx context.Context, c *client.Client, namespace string, subjects []*Subject, pods []pod) []finding {
	byUID := map[string]*Subject{}
	for _, s := range subjects {
		if s.Namespace == namespace && s.awaitsPods() {
			byUID[s.Report.uid] = s
		}
	}
	slices.SortFunc(pods, func(a, b pod) int { return strings.Compare(a.name, b.name) })
	replicaSets := map[string]object.Map{}
	var findings []finding
	for _, p := range pods {
		if p.problem == "" && p.note == "" && !p.creating {
			continue
		}
		f, template := finding{subject: byUID[p.ownerUID], pod: p}, ""
		switch {
		case byUID[p.uid] != nil:
			f.subject = byUID[p.uid]
		case p.ownerKind == "StatefulSet":
			template = object.Get[string](p.labels, "controller-revision-hash")
		case p.ownerKind == "DaemonSet":
			template = object.Get[string](p.labels, "pod-template-generation")
		case p.ownerKind == "ReplicaSet" && f.subject == nil:
			if _, read := replicaSets[p.ownerName]; !read && hasPrefixOwner(byUID, p.ownerName) {
				raw, _ := c.Get(ctx, client.ReplicaSets.At(namespace, p.ownerName))
				replicaSets[p.ownerName], _ = object.Decode(raw)
			}
			for _, owner := range object.Maps(replicaSets[p.ownerName], "metadata", "ownerReferences") {
				f.subject = byUID[object.Get[string](owner, "uid")]
			}
			template = object.Get[string](replicaSets[p.ownerName], "metadata", "annotations", deploymentRevision)
		}
		if f.subject != nil {
			f.outdated = template != "" && template != f.subject.Report.template
			findings = append(findings, f)
		}
	}
	explainMounts(ctx, c, namespace, findings)
	return slices.DeleteFunc(findings, func(f finding) bool { return f.pod.problem == "" && f.pod.note == "" })
}

// hasPrefixOwner spares reading the ReplicaSets of other people's Deployments.
// A ReplicaSet's name is its Deployment's, cut short if need be, and a hash.
func hasPrefixOwner(subjects map[string]*Subject, replicaSet string) bool {
	stem := replicaSet[:max(strings.LastIndexByte(replicaSet, '-'), 0)]
	for _, s := range subjects {
		if s.Kind == "Deployment" && strings.HasPrefix(s.Name, stem) {
			return true
		}
	}
	return false
}

var missingVolume = regexp.MustCompile(`(secret|configmap) "([^"]+)" not found`)

// explainMounts looks in the Events for why pods are still being created: a
// volume's missing Secret shows nowhere in a pod's status.
func explainMounts(ctx context.Context, c *client.Client, namespace string, findings []finding) {
	if !slices.ContainsFunc(findings, func(f finding) bool { return f.pod.creating }) {
		return
	}
	events, _, _ := c.List(ctx, client.Query{Resource: client.Events, Namespace: namespace, Fields: "reason=FailedMount"})
	messages := map[string][]string{}
	for _, raw := range events {
		event, _ := object.Decode(raw)
		uid := object.Get[string](event, "involvedObject", "uid")
		messages[uid] = append(messages[uid], object.Get[string](event, "message"))
	}
	absent := map[string]bool{}
	for i := range findings {
		p := &findings[i].pod
		for _, message := range messages[p.uid] {
			if !p.creating {
				break
			}
			p.note = "cannot mount a volume (FailedMount: " + message + ")"
			match := missingVolume.FindStringSubmatch(message)
			if match == nil {
				continue
			}
			// An Event outlives its cause, so the cause is checked.
			if _, checked := absent[match[0]]; !checked {
				resource := client.Secrets
				if match[1] == "configmap" {
					resource = client.ConfigMaps
				}
				raw, err := c.Get(ctx, resource.At(namespace, match[2]))
				absent[match[0]] = err == nil && raw == nil
			}
			if absent[match[0]] {
				p.problem = p.note
			}
			p.note = ""
		}
	}
}

// Explain rewrites the report of each subject that a pod holds back, with the
// pod's reason.
func Explain(ctx context.Context, c *client.Client, subjects []*Subject) {
	for _, namespace := range podNamespaces(subjects) {
		items, _, _ := c.List(ctx, client.Query{Resource: client.Pods, Namespace: namespace})
		var pods []pod
		for _, raw := range items {
			if m, err := object.Decode(raw); err == nil {
				if p := podOf(m); p != nil {
					pods = append(pods, *p)
				}
			}
		}
		explained := map[*Subject]bool{}
		for _, f := range diagnose(ctx, c, namespace, subjects, pods) {
			report := &f.subject.Report
			switch {
			case f.outdated || explained[f.subject] || f.subject.Kind == "Pod" && report.State == Failed:
				continue
			case report.State == Failed:
				report.Message += "; " + f.String()
			case f.pod.problem != "" && !f.pod.ended:
				report.State, report.Message = Stuck, f.String()
			default:
				report.Message = f.String()
			}
			explained[f.subject] = true
		}
	}
}

func podNamespaces(subjects []*Subject) []string {
	var namespaces []string
	for _, s := range subjects {
		if s.awaitsPods() {
			namespaces = append(namespaces, s.Namespace)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
