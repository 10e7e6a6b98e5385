// Package explainer does the work of the command explain. It finds the pods and
// workloads that are asked about, has a source read what they call for, and groups them.
package explainer

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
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

// Kinds returns all that an Explainer may read.
func Kinds() []catalog.Kind {
	return source.KindsFor(catalog.ForModel | catalog.ForExplain | catalog.ForFixes)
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

// Stuck counts the pods that wait or are refused, of the groups that are [answers.IsStuck].
func (a Answer) Stuck() (pods int) {
	for _, g := range a.Groups {
		if answers.IsStuck(&g) {
			pods += len(g.Pods) + g.Missing
		}
	}
	return pods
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
	options := e.Options
	options.Related = related
	modelled := slices.Clip(pods)
	for _, g := range e.ofSubject(s, explain.GroupsIn(nil, nil, options)) { // A fix for pods that are refused has to place them too.
		if g.RootCause.Code != explain.Queued {
			modelled = append(modelled, g.Template)
		}
	}
	if err := e.Source.ReadModel(ctx, modelled); err != nil {
		return Answer{}, err
	}
	e.Source.NoteGaps()
	if len(modelled) > 0 { // The running pods may show where Cluster Autoscaler is.
		e.Source.ReadAutoscalers(ctx)
	}
	if err := e.readVictims(ctx, pods); err != nil {
		return Answer{}, err
	}
	related = source.RelatedTo(e.Source.Cluster(), slices.Concat(s.Pods, s.selected))
	options.Related = related
	cluster := e.Source.Cluster()
	if cluster.IsComplete(fit.Pods) {
		e.addOtherWaitingPods(ctx, s, related)
	}
	if e.OnFullModel != nil && cluster.IsComplete(fit.Pods) {
		e.OnFullModel()
	}
	options.Now = cmp.Or(options.Now, time.Now())
	groups := e.ofSubject(s, explain.GroupsIn(cluster, pods, options))
	return Answer{Groups: groups, NodesKnown: len(pods) > 0 && cluster.IsComplete(fit.Nodes), Now: options.Now, related: related}, nil
}

// readVictims reads the workloads of the pods that a fix might have preempted.
func (e Explainer) readVictims(ctx context.Context, pods []*v1.Pod) error {
	highest := int32(math.MinInt32)
	for _, pod := range pods {
		highest = max(highest, corev1helper.PodPriority(pod))
		if explain.WorkloadOf(pod).Kind == workload.DaemonSet { // A fix may raise its priority.
			highest = math.MaxInt32
		}
	}
	if !e.Source.Cluster().HasPodsBelow(highest) {
		return nil
	}
	return e.Source.ReadVictims(ctx, highest)
}

// ofSubject leaves out the refused workloads that were not asked about.
func (e Explainer) ofSubject(s Subject, groups []explain.Group) []explain.Group {
	return slices.DeleteFunc(answers.Selected(groups, e.Selection), func(g explain.Group) bool {
		return g.State == explain.NotCreated && s.IsNamed && !slices.Contains(s.Workloads, g.Workload)
	})
}

// addOtherWaitingPods gives related the pods that could take the room which a fix makes. It does without them if it must.
func (e Explainer) addOtherWaitingPods(ctx context.Context, s Subject, related *explain.Related) {
	if !s.IsNamed && e.Selection.IsAll() {
		return
	}
	pods, _ := e.Source.WaitingPods(ctx, podset.Selection{})
	for _, pod := range pods {
		(*store.Store)(related).Set(pod) // Related.Set would copy it.
	}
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
