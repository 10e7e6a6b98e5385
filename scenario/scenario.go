package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

var (
	// ErrInvalid is wrapped by the error for a question that cannot be asked, as about a node or a workload that does not exist.
	ErrInvalid = errors.New("invalid scenario")
	// ErrUnread is wrapped by the error for a question about something that the model may merely lack.
	ErrUnread = errors.New("not read")
)

// Scenario is what is to be done, or to happen. Its parts combine: the workloads change first, then nodes are lost, and then others are drained.
type Scenario struct {
	// Drain has nodes that are cordoned, and drained as by "kubectl drain --ignore-daemonsets
	// --delete-emptydir-data". Each item is a node's name or a label selector.
	Drain []string
	// OneAtATime has each node of Drain come back before the next goes, as in an upgrade.
	OneAtATime bool
	// Lose is like Drain for nodes that fail. No budget holds, and they stay as unreachable nodes.
	Lose []string
	// Scale gives Deployments, StatefulSets and ReplicaSets a number of replicas.
	Scale map[Workload]int
	// Restart has the pods of Deployments, StatefulSets and DaemonSets rolled.
	Restart []Workload
	// Apply is as by "kubectl apply". Each object needs its namespace. Kinds that have no bearing on pods are ignored.
	Apply []runtime.Object
}

// resolve looks up what a scenario names.
func (s *Simulator) resolve(scenario Scenario) (resolved sim.Scenario, err error) {
	w := s.world()
	if !w.Cluster().IsComplete(fit.Nodes) {
		return resolved, fmt.Errorf("the nodes were %w", ErrUnread)
	}
	if scenario.OneAtATime && len(scenario.Drain) == 0 {
		return resolved, fmt.Errorf("%w: nodes can go one at a time only in a drain", ErrInvalid)
	}
	resolved = sim.Scenario{Change: s.changeThatApplies(scenario.Apply), OneAtATime: scenario.OneAtATime, Rivals: w.AllWaiting()}
	nodes := w.Cluster().Nodes()
	if resolved.Lost, err = findNodes(nodes, scenario.Lose); err != nil {
		return resolved, err
	}
	if resolved.Drained, err = findNodes(nodes, scenario.Drain); err != nil {
		return resolved, err
	}
	lost := sets.New(resolved.Lost...)
	if i := slices.IndexFunc(resolved.Drained, lost.Has); i >= 0 {
		return resolved, fmt.Errorf("%w: the node %s cannot be both drained and lost", ErrInvalid, resolved.Drained[i].Name)
	}

	resolved.Scaled = map[workload.Key]int{}
	for _, named := range slices.SortedFunc(maps.Keys(scenario.Scale), func(a, b Workload) int { return a.key().Compare(b.key()) }) {
		object, err := findWorkload(w, resolved.Applied, named.key())
		switch replicas := scenario.Scale[named]; {
		case err != nil:
			return resolved, err
		case workload.Replicas(object) == nil:
			return resolved, fmt.Errorf("%w: %s has no replicas to scale", ErrInvalid, named)
		case replicas < 0 || replicas > sim.MaxPods:
			return resolved, fmt.Errorf("%w: the replicas of %s must be from 0 to %d", ErrInvalid, named, sim.MaxPods)
		default:
			resolved.Scaled[named.key()] = replicas
		}
	}
	for _, named := range scenario.Restart {
		object, err := findWorkload(w, resolved.Applied, named.key())
		if err != nil {
			return resolved, err
		}
		if why := whyNoRollout(object); why != "" {
			return resolved, fmt.Errorf("%w: %s %s", ErrInvalid, named, why)
		}
		resolved.Restarted = append(resolved.Restarted, named.key())
	}
	return resolved, nil
}

func (s *Simulator) changeThatApplies(objects []runtime.Object) sim.Change {
	change := sim.Change{TemplatesAreTrimmed: s.options.TemplatesAreTrimmed}
	for _, object := range objects {
		if entry, typed := catalog.Of(object); entry != nil && entry.Has(catalog.InManifests) && entry.Kind != catalog.Nodes {
			change.Applied = append(change.Applied, typed)
		}
	}
	return change
}

// findNodes returns the nodes of some targets, in their order, and each once. nodes is by name.
func findNodes(nodes []*v1.Node, targets []string) (found []*v1.Node, _ error) {
	seen := sets.New[*v1.Node]()
	for _, target := range targets {
		matching, err := nodesOf(nodes, target)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(matching, seen.Has)...)
		seen.Insert(found...)
	}
	return found, nil
}

func nodesOf(nodes []*v1.Node, target string) ([]*v1.Node, error) {
	name := strings.TrimPrefix(target, "node/")
	if i, exists := slices.BinarySearchFunc(nodes, name, func(node *v1.Node, name string) int { return strings.Compare(node.Name, name) }); exists {
		return []*v1.Node{nodes[i]}, nil
	}
	selector, err := labels.Parse(target)
	if err != nil || selector.Empty() {
		return nil, fmt.Errorf("%w: %q is neither the name of a node, nor a label selector such as pool=general", ErrInvalid, target)
	}
	matching := slices.DeleteFunc(slices.Clone(nodes), func(node *v1.Node) bool { return !selector.Matches(labels.Set(node.Labels)) })
	switch {
	case len(matching) > 0:
		return matching, nil
	case strings.ContainsAny(target, "=!(,"):
		return nil, fmt.Errorf("%w: no node matches the selector %q", ErrInvalid, target)
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	if intended, isNear := nearmiss.Of(name, slices.Values(names)); isNear {
		return nil, fmt.Errorf("%w: no node is called %q; did you mean %s?", ErrInvalid, name, intended)
	}
	return nil, fmt.Errorf("%w: no node is called %q", ErrInvalid, name)
}

func findWorkload(w *sim.World, applied []catalog.Object, key workload.Key) (catalog.Object, error) {
	if i := slices.IndexFunc(applied, func(o catalog.Object) bool { return sim.KeyOfObject(o) == key }); i >= 0 {
		return applied[i], nil
	}
	switch stored := w.Stored(key); {
	case stored != nil:
		return stored, nil
	case catalog.Named(key.Kind) == nil || key.Kind == workload.Pod:
		return nil, fmt.Errorf("%w: %s is of no kind that can be scaled or restarted", ErrInvalid, key)
	case isUnread(w, key):
		return nil, fmt.Errorf("%s in %s was %w", key, key.Namespace, ErrUnread)
	default:
		return nil, fmt.Errorf("%w: there is no %s in the namespace %s", ErrInvalid, key, key.Namespace)
	}
}

// whyNoRollout returns "" for a workload whose pods a restart would replace. Any other text follows its name.
func whyNoRollout(object catalog.Object) string {
	const onDelete = "has the update strategy OnDelete, so a restart replaces no pod"
	switch o := object.(type) {
	case *appsv1.Deployment:
		if o.Spec.Paused {
			return "is paused, so it cannot be restarted"
		}
	case *appsv1.StatefulSet:
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			return onDelete
		}
	case *appsv1.DaemonSet:
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			return onDelete
		}
	default:
		return "is of no kind that can be restarted"
	}
	return ""
}
