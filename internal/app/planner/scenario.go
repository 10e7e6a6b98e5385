package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// Play says what a scenario would lead to, together with the manifests. A workload that it
// names without a namespace is looked for in that of the selection, which may be all.
func (r *Request) Play(ctx context.Context, src *source.Source, asked scenario.Scenario, selection podset.Selection, options explain.Options) (*scenario.Outcome, error) {
	var further []catalog.Kind
	if len(asked.Drain) > 0 {
		further = append(further, catalog.PodDisruptionBudgets)
	}
	scale, restart := asked.Scale, asked.Restart
	for named := range scale {
		further = append(further, catalog.Named(named.Kind).Kind)
	}
	for _, named := range restart {
		further = append(further, catalog.Named(named.Kind).Kind)
	}
	simulator, err := r.simulator(ctx, src, options, further...)
	if err != nil {
		return nil, err
	}

	asked.Scale, asked.Restart, asked.Apply = map[scenario.Workload]int{}, nil, r.applied()
	for named, replicas := range scale {
		if named, err = r.locate(src, named, selection); err != nil {
			return nil, err
		}
		asked.Scale[named] = replicas
	}
	for _, named := range restart {
		if named, err = r.locate(src, named, selection); err != nil {
			return nil, err
		}
		asked.Restart = append(asked.Restart, named)
	}
	outcome, err := simulator.Play(ctx, asked)
	if err != nil {
		return nil, blame(src, err)
	}
	report.NoteUnread(outcome, failedReads(src))
	return outcome, nil
}

// Check plays the standing scenarios for the selected workloads, or for those of the manifests.
func (r *Request) Check(ctx context.Context, src *source.Source, only []scenario.Check, selection podset.Selection, options explain.Options) (*scenario.Report, error) {
	var further []catalog.Kind
	for check, kind := range map[scenario.Check]catalog.Kind{scenario.Drain: catalog.PodDisruptionBudgets, scenario.Autoscale: catalog.HorizontalPodAutoscalers} {
		if len(only) == 0 || slices.Contains(only, check) {
			further = append(further, kind)
		}
	}
	simulator, err := r.simulator(ctx, src, options, further...)
	if err != nil {
		return nil, err
	}
	found, err := simulator.Check(ctx, scenario.CheckOptions{
		Only: only, Namespace: selection.Namespace, Selector: selection.Labels, SchedulerName: selection.SchedulerName, Apply: r.applied(),
	})
	if err != nil {
		return nil, blame(src, err)
	}
	found.Unknown = report.WithUnread(found.Unknown, failedReads(src))
	return found, nil
}

func (r *Request) applied() (objects []runtime.Object) {
	for _, object := range r.added.All() {
		objects = append(objects, object)
	}
	return objects
}

// simulator reads from all namespaces, since a node has pods of any.
func (r *Request) simulator(ctx context.Context, src *source.Source, options explain.Options, further ...catalog.Kind) (*scenario.Simulator, error) {
	waiting, err := src.WaitingPods(ctx, podset.Selection{})
	if err != nil {
		return nil, err
	}
	if err := src.ReadWorkloads(ctx, further...); err != nil {
		return nil, err
	}
	if errors.Is(src.Gaps()[catalog.Namespaces], dump.ErrNotSaved) { // Few have a node selector. If a rule needs them, it asks again.
		delete(src.Gaps(), catalog.Namespaces)
	}
	src.TryRead(ctx, source.Query{Kind: catalog.DaemonSets}) // A new node gets their pods.
	if err := r.read(ctx, src, waiting); err != nil {
		return nil, err
	}
	takeAsNone(src, catalog.ResourceQuotas, catalog.HorizontalPodAutoscalers)
	r.noteUncounted(src)
	kinds, err := r.nodeKinds(sim.New(sim.Options{Cluster: src.Cluster()}))
	if err != nil {
		return nil, err
	}
	return scenario.New(src.Cluster(), scenario.Options{
		Waiting: waiting, NodeKinds: kinds, TemplatesAreTrimmed: src.Facts().LacksTemplateDetails,
		Now: options.Now, Kubeconfig: options.Kubeconfig, Context: options.Context,
	}), nil
}

// takeAsNone is for kinds that most clusters lack, and of which kubectl then leaves no trace in a dump.
func takeAsNone(src *source.Source, kinds ...catalog.Kind) {
	var names []string
	for _, kind := range kinds {
		if errors.Is(src.Gaps()[kind], dump.ErrNotSaved) {
			src.Cluster().MarkComplete(fit.Kind(kind))
			names = append(names, string(kind))
		}
	}
	if len(names) > 0 {
		src.Notef("The input has no %s, so the cluster is taken to have none.", units.List(names))
	}
}

// failedReads names the kinds that could not be read. It leaves out those that a dump merely lacks.
func failedReads(src *source.Source) (names []string) {
	for _, entry := range catalog.All() {
		if err := src.Gaps()[entry.Kind]; err != nil && !errors.Is(err, dump.ErrNotSaved) {
			names = append(names, string(entry.Kind))
		}
	}
	return names
}

// locate gives a workload its namespace.
func (r *Request) locate(src *source.Source, named scenario.Workload, selection podset.Selection) (scenario.Workload, error) {
	if named.Namespace = cmp.Or(named.Namespace, selection.Namespace); named.Namespace != metav1.NamespaceAll {
		return named, nil
	}
	var namespaces []string
	for _, object := range slices.AppendSeq(slices.Clone(r.added.All()), (*store.Store)(src.Cluster().Objects()).All(catalog.Named(named.Kind).Kind)) {
		if key := sim.KeyOfObject(object); key.Kind == named.Kind && key.Name == named.Name {
			namespaces = append(namespaces, key.Namespace)
		}
	}
	switch namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) {
	case 0:
		return named, cmp.Or(src.Gaps()[catalog.Named(named.Kind).Kind], source.BadInput(fmt.Errorf("there is no %s in any namespace", named)))
	case 1:
		named.Namespace = namespaces[0]
		return named, nil
	default:
		return named, source.BadInput(fmt.Errorf("there is a %s in %s; name one with -n, or as NAMESPACE/KIND/NAME", named, units.List(namespaces)))
	}
}

// blame marks an error that is due to what the user gave.
func blame(src *source.Source, err error) error {
	if errors.Is(err, scenario.ErrInvalid) || (errors.Is(err, scenario.ErrUnread) && src.Facts().Client == nil) {
		return source.BadInput(err)
	}
	return err
}
