// Package explainer does the work of the command explain. It finds the pods and
// workloads that are asked about, has a source read what they call for, and groups them.
package explainer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// Explainer explains the pods of one source.
type Explainer struct {
	Source    *source.Source
	Selection podset.Selection
	// Options gets its Related here. If it has no time, that is taken after the reads.
	Options explain.Options
	// OnFullModel, if set, is called before the search for fixes if the model has the running pods, which are most of its size.
	OnFullModel func()
}

// Kinds returns all that an Explainer may read. CronJobs are only looked up.
func Kinds() []catalog.Kind {
	return append(source.KindsFor(catalog.ForFit|catalog.ForExplain), catalog.CronJobs)
}

// Subject is what is to be explained: everything that is selected, or some pods and workloads.
type Subject struct {
	IsNamed   bool
	Pods      []*v1.Pod
	Workloads []explain.Workload
	// selected has the waiting pods of the selection, unless only pods are named.
	selected []*v1.Pod
}

// Answer is the groups of a subject.
type Answer struct {
	Groups []explain.Group
	// NodesKnown is whether there were pods, and all nodes to check them against.
	NodesKnown bool
	Now        time.Time

	related *explain.Related
}

// Find returns the subject that some targets name, or with none, all that is selected.
func (e Explainer) Find(ctx context.Context, targets []Target) (s Subject, err error) {
	s.IsNamed = len(targets) > 0
	for _, t := range targets {
		pods, workload, err := e.resolve(ctx, t)
		if err != nil {
			return s, err
		}
		if workload.Kind != "" {
			s.Workloads = append(s.Workloads, workload)
		}
		for _, pod := range pods {
			switch {
			case pod.Spec.NodeName != "":
				e.Source.Notef("%s/%s is already scheduled, on the node %s.", pod.Namespace, pod.Name, pod.Spec.NodeName)
			case conditions.StateOf(pod) == conditions.None:
				e.Source.Notef("%s/%s is terminating or has finished, and does not wait for a node.", pod.Namespace, pod.Name)
			case !hasPod(s.Pods, pod):
				s.Pods = append(s.Pods, pod)
			}
		}
	}
	if !s.IsNamed || len(s.Workloads) > 0 {
		s.selected, err = e.Source.WaitingPods(ctx, e.Selection)
	}
	return s, err
}

func hasPod(pods []*v1.Pod, pod *v1.Pod) bool {
	return slices.ContainsFunc(pods, func(other *v1.Pod) bool { return other.Namespace == pod.Namespace && other.Name == pod.Name })
}

// Explain reads what the subject calls for, and tells the user what it could not.
func (e Explainer) Explain(ctx context.Context, s Subject) (Answer, error) {
	related, err := e.Source.ReadRelated(ctx, slices.Concat(s.Pods, s.selected), s.namespaces(e.Selection))
	if err != nil {
		return Answer{}, err
	}
	pods := s.podsToExplain(related)
	if err := e.Source.ReadModel(ctx, pods); err != nil {
		return Answer{}, err
	}
	e.Source.NoteGaps()

	cluster, options := e.Source.Cluster(), e.Options
	if e.OnFullModel != nil && cluster.IsComplete(fit.Pods) {
		e.OnFullModel()
	}
	options.Related, options.Now = related, cmp.Or(options.Now, time.Now())
	groups := slices.DeleteFunc(answers.Selected(explain.GroupsIn(cluster, pods, options), e.Selection), func(g explain.Group) bool {
		return g.State == explain.NotCreated && s.IsNamed && !slices.Contains(s.Workloads, g.Workload)
	})
	return Answer{Groups: groups, NodesKnown: len(pods) > 0 && cluster.IsComplete(fit.Nodes), Now: options.Now, related: related}, nil
}

// namespaces returns those that the subject is in, where "" stands for all.
func (s Subject) namespaces(selection podset.Selection) []string {
	var namespaces []string
	if !s.IsNamed || len(s.Workloads) > 0 {
		namespaces = append(namespaces, selection.Namespace)
	}
	for _, pod := range s.Pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func (s Subject) podsToExplain(related *explain.Related) []*v1.Pod {
	if !s.IsNamed {
		return s.selected
	}
	pods := slices.Clip(s.Pods)
	for _, pod := range s.selected {
		if !hasPod(s.Pods, pod) && slices.ContainsFunc(s.Workloads, func(w explain.Workload) bool { return belongsTo(pod, w, related) }) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// NoteIdleWorkloads tells the user of each named workload that nothing of it waits. It fails for one that does not exist.
func (e Explainer) NoteIdleWorkloads(ctx context.Context, s Subject, a Answer) error {
	for _, w := range s.Workloads {
		isOwn := func(pod *v1.Pod) bool { return belongsTo(pod, w, a.related) }
		isAbout := func(g explain.Group) bool { return g.Workload == w || (len(g.Pods) > 0 && isOwn(g.Pods[0])) }
		if slices.ContainsFunc(a.Groups, isAbout) || slices.ContainsFunc(s.selected, isOwn) {
			continue
		}
		name := types.NamespacedName{Namespace: e.Selection.Namespace, Name: w.Name}
		switch e.Source.LookUp(ctx, catalog.Named(w.Kind).Kind, name) {
		case source.Missing:
			return e.notFound(ctx, strings.ToLower(w.Kind), name)
		case source.Exists:
			e.Source.Notef("No pod of %s waits for a node %s.", w, e.Selection.Scope())
		case source.MayExist:
			e.Source.Notef("No pod of %s waits for a node %s. Whether it exists is not known.", w, e.Selection.Scope())
		}
	}
	return nil
}
