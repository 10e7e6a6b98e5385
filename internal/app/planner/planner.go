// Package planner does the work of the commands plan and check. It reads manifests and node types, asks
// a source for what they need of the cluster, and packs the pods or plays a scenario (scenario.go).
package planner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// Request is what a plan is asked about, besides the pods that wait.
type Request struct {
	added        *manifest.Objects
	hasManifests bool
	nodeTypes    []*v1.Node
}

// NewRequest reads the inputs.
func NewRequest(ctx context.Context, in Inputs) (*Request, error) {
	added, err := in.readManifests(ctx)
	if err != nil {
		return nil, err
	}
	nodeTypes, err := in.readNodeTypes(ctx)
	return &Request{added: added, hasManifests: len(in.Manifests) > 0, nodeTypes: nodeTypes}, err
}

// Kinds returns those that the plan may read.
func (r *Request) Kinds() []catalog.Kind {
	// The workloads are for the victims of preemption too.
	return append(source.KindsFor(catalog.ForModel|catalog.ForFixes|catalog.ForAdmission|catalog.InManifests), catalog.ConfigMaps, catalog.Events)
}

// IsNamesake reports whether the manifests would replace an object. Its whole template is needed, to tell whether it would roll out.
func (r *Request) IsNamesake(kind catalog.Kind, name types.NamespacedName) bool {
	key := workload.Key{Kind: kind.Entry().Name(), Namespace: name.Namespace, Name: name.Name}
	return key.CanRollOut() && r.added.Has(key)
}

// queries returns what bears on the manifests and the node types, beyond what decides where a pod fits.
// The user is told if one of needed cannot be read.
func (r *Request) queries() (needed, helpful []source.Query) {
	namespaces := sets.New[string]()
	for _, object := range r.added.All() {
		if workload.Template(object) != nil || workload.UsesClaims(object) {
			namespaces.Insert(object.GetNamespace())
		}
	}
	if len(r.nodeTypes) > 0 { // A new node gets their pods.
		namespaces = sets.New(metav1.NamespaceAll)
		needed = append(needed, source.Query{Kind: catalog.DaemonSets})
	}
	for _, entry := range catalog.Used(catalog.ForAdmission) {
		for _, namespace := range sets.List(namespaces) {
			if query := (source.Query{Kind: entry.Kind, Namespace: entry.Scope(namespace)}); !slices.Contains(needed, query) {
				needed = append(needed, query)
			}
		}
	}
	for _, key := range r.added.Workloads() {
		// As a list, so that the right to list is the only one needed.
		named := fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name).String()
		namesake := source.Query{Kind: catalog.Named(key.Kind).Kind, Namespace: key.Namespace, FieldSelector: named, Untrimmed: key.CanRollOut()}
		switch {
		case key.CanRollOut():
			needed = append(needed, namesake)
		case key.Kind != workload.Pod:
			helpful = append(helpful, namesake)
		}
	}
	if r.hasManifests { // One may give its pods a node selector.
		helpful = append(helpful, source.Query{Kind: catalog.Namespaces})
	}
	return needed, helpful
}

// Answer is a plan, and what goes with it.
type Answer struct {
	Plan *demand.Plan
	// Waiting counts the pods that wait now, but for those that the manifests stand for.
	Waiting int
	// Groups explains the pods that have a verdict, and yet a place on the nodes that exist.
	Groups []explain.Group

	// The rest is for manifests. Added has their pods, and Explained says why some have no place.
	HasManifests bool
	Added        sets.Set[*v1.Pod]
	Refused      []sim.Refusal
	Explained    []explain.Group
}

// ShortPods returns the pods that count, and that were found no place on the nodes that exist.
func (a *Answer) ShortPods() []*v1.Pod {
	return slices.DeleteFunc(report.ShortPods(a.Plan), func(pod *v1.Pod) bool { return a.HasManifests && !a.Added.Has(pod) })
}

// ShortVictims is like [Answer.ShortPods], for the pods that are preempted. With manifests, those count that their pods displace, directly or not.
func (a *Answer) ShortVictims() (victims []demand.Victim) {
	displacing := a.Added.Clone()
	for _, victim := range a.Plan.Preempted {
		if a.HasManifests && !displacing.Has(victim.By) {
			continue
		}
		displacing.Insert(victim.Replacement)
		if report.IsShort(victim) {
			victims = append(victims, victim)
		}
	}
	return victims
}

// Answer plans for the selected pods and the manifests. It fails without the nodes, since no plan can be made from messages alone.
// options are for the explanations that go with it.
func (r *Request) Answer(ctx context.Context, src *source.Source, selection podset.Selection, options explain.Options) (*Answer, error) {
	q, err := r.ask(ctx, src, selection)
	if err != nil {
		return nil, err
	}
	plan := q.plan(demand.PlanOptions{Kinds: q.kinds, Autoscalers: true, Now: options.Now})
	a := &Answer{Plan: plan, Waiting: len(q.waiting), HasManifests: r.hasManifests, Added: q.addedPods(), Refused: q.forecast.Refused}
	if refused := report.PlacedDespiteVerdict(a.Plan); len(refused) > 0 {
		a.Groups = explain.GroupsIn(src.Cluster(), refused, explain.Options{Now: options.Now})
	}
	if a.HasManifests && len(a.ShortPods()) > 0 {
		options.AsIfRefused = true
		a.Explained = q.explainShortage(a.Added, options)
		noteUntoleratedDevices(src, a.Explained)
	}
	return a, nil
}

func (r *Request) ask(ctx context.Context, src *source.Source, selection podset.Selection) (*question, error) {
	waiting, err := src.WaitingPods(ctx, selection)
	if err != nil {
		return nil, err
	}
	if err := r.read(ctx, src, waiting); err != nil {
		return nil, err
	}
	cluster := src.Cluster()
	world := sim.New(sim.Options{Cluster: cluster, Waiting: waiting})
	kinds, err := r.nodeKinds(world)
	if err != nil {
		return nil, err
	}
	forecast, err := world.Forecast(sim.Change{Applied: r.added.All(), TemplatesAreTrimmed: src.Facts().LacksTemplateDetails})
	if err != nil {
		return nil, source.BadInput(err)
	}
	if len(r.added.Workloads()) > 0 && !cluster.IsComplete(fit.Pods) {
		src.Notef("The running pods were not read, so all pods of the manifests count as new.")
	}
	r.noteUncounted(src)
	for _, note := range forecast.Notes {
		src.Notef("%s", note)
	}

	q := &question{cluster: forecast.Cluster, forecast: forecast, kinds: kinds}
	q.waiting = slices.DeleteFunc(waiting, func(pod *v1.Pod) bool { return r.added.Has(workload.Of(pod)) })
	for i := range q.kinds {
		q.kinds[i] = q.kinds[i].WithDaemons(forecast.Daemons...)
	}
	return q, nil
}

// nodeKinds returns those that the cluster has, and then the node types.
func (r *Request) nodeKinds(world *sim.World) ([]fit.NodeKind, error) {
	cluster := world.Cluster()
	if err := checkTypeNames(cluster, r.nodeTypes); err != nil {
		return nil, err
	}
	kinds := demand.Kinds(cluster)
	for _, template := range r.nodeTypes {
		kinds = append(kinds, cluster.KindLike(withPlatformOf(cluster, template)).WithDaemons(world.DaemonPods()...))
	}
	return kinds, nil
}

func (r *Request) read(ctx context.Context, src *source.Source, waiting []*v1.Pod) error {
	samples, useClaims := r.added.Samples()
	if len(waiting)+len(samples) > 0 { // A new node gets their pods. This comes first, since it would trim a namesake.
		src.TryReadIn(ctx, []string{metav1.NamespaceAll}, catalog.DaemonSets, catalog.LimitRanges)
	}
	needed, helpful := r.queries()
	for _, query := range needed {
		src.Read(ctx, query)
	}
	for _, query := range helpful {
		src.TryRead(ctx, query)
	}
	var also []fit.Kind
	if useClaims { // What a claim that has yet to be made will need cannot be told from the pods.
		also = source.KindsForVolumes()
	}
	if err := cmp.Or(src.ReadModel(ctx, slices.Concat(waiting, samples), also...), ctx.Err()); err != nil {
		return err
	}
	if err := src.Gaps()[catalog.Nodes]; err != nil {
		return fmt.Errorf("a plan needs nodes: %w", err)
	}
	src.NoteGaps()
	if src.Cluster().IsComplete(fit.Nodes) {
		src.ReadAutoscalers(ctx)
	}
	priority := r.highestPriority(src, slices.Concat(waiting, samples))
	if !src.Cluster().HasPodsBelow(priority) {
		return nil
	}
	err := src.ReadVictims(ctx, priority)
	for _, query := range needed {
		if query.Untrimmed { // The victims' workloads have replaced it by a trimmed one.
			src.TryRead(ctx, query)
		}
	}
	return err
}

// highestPriority returns that of the pods which may preempt. Those of the manifests have yet to be given theirs.
func (r *Request) highestPriority(src *source.Source, pods []*v1.Pod) int32 {
	objects := (*store.Store)(src.Cluster().Objects())
	for _, object := range r.added.All() {
		class, isClass := object.DeepCopyObject().(*schedulingv1.PriorityClass)
		if !isClass {
			continue
		}
		if stored, exists := store.Get[*schedulingv1.PriorityClass](objects, "", class.Name); exists { // These fields are immutable.
			class.Value, class.PreemptionPolicy = stored.Value, stored.PreemptionPolicy
		}
		objects.Set(class)
	}
	server, highest := admission.NewServer(objects, admission.Traits{}), int32(math.MinInt32)
	for _, pod := range pods {
		spec := pod.Spec
		if spec.Priority == nil {
			_ = server.ApplyPriority(&spec) // A pod whose class is missing is refused later.
		}
		if ptr.Deref(spec.PreemptionPolicy, "") != v1.PreemptNever {
			highest = max(highest, ptr.Deref(spec.Priority, 0))
		}
	}
	return highest
}
