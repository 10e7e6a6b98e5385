package explainer

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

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
			e.noteIdle(ctx, w)
		case source.MayExist:
			e.Source.Notef("No pod of %s waits for a node %s. Whether it exists is not known.", w, e.Selection.Scope())
		}
	}
	return nil
}

// maxSuspended bounds the suspended Jobs that are named.
const maxSuspended = 5

// noteIdle is for a workload that exists. It says why that makes no pods, if it is set not to.
func (e Explainer) noteIdle(ctx context.Context, w explain.Workload) {
	kind := catalog.Named(w.Kind).Kind
	e.Source.TryRead(ctx, source.Query{Kind: kind, Namespace: e.Selection.Namespace, FieldSelector: "metadata.name=" + w.Name})
	for _, object := range e.sorted(kind) {
		if object.GetName() == w.Name && workload.DescribeIdle(object) != "" {
			e.Source.Notef("%s in %s %s.", w, object.GetNamespace(), workload.DescribeIdle(object))
			return
		}
	}
	e.Source.Notef("No pod of %s waits for a node %s.", w, e.Selection.Scope())
}

// NoteSuspendedJobs names the selected Jobs that have no pods to wait because they are suspended.
func (e Explainer) NoteSuspendedJobs(ctx context.Context) {
	e.Source.TryRead(ctx, source.Query{Kind: catalog.Jobs, Namespace: e.Selection.Namespace})
	suspended := slices.DeleteFunc(e.sorted(catalog.Jobs), func(job catalog.Object) bool {
		return workload.DescribeIdle(job) == "" || !e.Selection.Has(sim.SampleOf(job))
	})
	for _, job := range suspended[:min(len(suspended), maxSuspended)] {
		e.Source.Notef("Job/%s in %s %s.", job.GetName(), job.GetNamespace(), workload.DescribeIdle(job))
	}
	if more := len(suspended) - maxSuspended; more > 0 {
		e.Source.Notef("The same goes for %s.", units.Count(more, "more Job"))
	}
}

// sorted returns the objects of a kind that have been read from the selection's namespace.
func (e Explainer) sorted(kind catalog.Kind) []catalog.Object {
	all := slices.SortedFunc((*store.Store)(e.Source.Cluster().Objects()).All(kind), func(a, b catalog.Object) int {
		return sim.KeyOfObject(a).Compare(sim.KeyOfObject(b))
	})
	return slices.DeleteFunc(all, func(o catalog.Object) bool {
		return e.Selection.Namespace != "" && o.GetNamespace() != e.Selection.Namespace
	})
}
