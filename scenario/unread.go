package scenario

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// gaps gathers why an answer cannot be "safe", though nothing was found to break.
type gaps struct {
	kinds  sets.Set[catalog.Kind]
	others sets.Set[string]
}

func (s *Simulator) newGaps() *gaps {
	g := &gaps{kinds: sets.New[catalog.Kind](), others: sets.New[string]()}
	if s.lacksPods {
		g.kinds.Insert(catalog.Pods)
	}
	return g
}

// need records those of some kinds that are not whole in a namespace.
func (g *gaps) need(w *sim.World, namespace string, kinds ...catalog.Kind) {
	for _, kind := range kinds {
		if !w.Objects().IsWhole(kind, kind.Entry().Scope(namespace)) {
			g.kinds.Insert(kind)
		}
	}
}

// needToReplace records what is lacking to tell what the next pod of a workload would be.
func (g *gaps) needToReplace(w *sim.World, key workload.Key) {
	if key.Kind == workload.Pod {
		return
	}
	g.need(w, key.Namespace, catalog.LimitRanges, catalog.ResourceQuotas)
	if !w.Objects().IsWhole(catalog.PriorityClasses, "") && hasPriority(w, key) {
		g.kinds.Insert(catalog.PriorityClasses)
	}
	if isUnread(w, key) {
		g.kinds.Insert(catalog.Named(key.Kind).Kind)
	}
}

func hasPriority(w *sim.World, key workload.Key) bool {
	if stored := w.Stored(key); stored != nil && workload.Template(stored).Spec.PriorityClassName != "" {
		return true
	}
	return slices.ContainsFunc(w.Occupants(key), func(o fit.Occupant) bool { return o.Priority != 0 })
}

// needSpecs is for a model without [fit.Options.KeepSpecs].
func (g *gaps) needSpecs() { g.others.Insert("the model does not keep the specs of running pods") }

// isUnread reports whether a workload of a built-in kind may have a template that the model lacks.
func isUnread(w *sim.World, key workload.Key) bool {
	entry := catalog.Named(key.Kind)
	if entry == nil || workload.Template(entry.New()) == nil || key.Kind == workload.Pod || w.Stored(key) != nil {
		return false
	}
	return !w.Objects().IsWhole(entry.Kind, key.Namespace) || w.Objects().Get(entry.Kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name}) != nil
}

// phrases is empty if there is no gap.
func (g *gaps) phrases() []string {
	var names []string
	for _, entry := range catalog.All() {
		if g.kinds.Has(entry.Kind) {
			names = append(names, string(entry.Kind))
		}
	}
	phrases := slices.Sorted(maps.Keys(g.others))
	if len(names) > 0 {
		phrases = slices.Insert(phrases, 0, "not all "+units.List(names)+" were read")
	}
	return phrases
}
