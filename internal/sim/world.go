// Package sim says what happens next. Given the model of a cluster and a change, it plays what the
// controllers, admission and the scheduler then do, until nothing more happens. It does no I/O.
//
// A [World] is the cluster before any change. [World.Forecast] has the controllers act on one:
//
//   - A subject (subject.go) is a workload with the pods that it has, old and current.
//   - Its controller (deployment.go, statefulset.go, daemonset.go, interchangeable.go) lays out
//     sequences: which pods go, which come, and how many must stay available meanwhile.
//   - New pods come from the template, through the package admission (pod.go), with their claims (storage.go).
//   - The quotas then cut each sequence short where a pod would be refused (sequence.go).
//
// The package pack places what is left. [World.Play] does both, in several of the ways
// that the scheduler might, and says what became of some workloads (play.go).
//
// A [Scenario] goes on from a change to nodes that are drained or lost. Each run of one (run.go) evicts pods as their
// budgets allow (disruptionbudget.go), has them replaced (creator.go), and records what is lacking (result.go).
// Where there is room to spare, slack.go proves a drain safe without a run. headroom.go counts further replicas.
//
// Each pod that has a place is taken to become ready. A pod that goes is made again from its template (replacement.go).
package sim

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// Options say what a [World] is made of. None of it may change while the world is in use.
type Options struct {
	Cluster *fit.Cluster
	// Objects has the workloads, and what admission reads. Nil means the cluster's own.
	Objects *store.Store
	// Waiting has the pods that wait for a node.
	Waiting []*v1.Pod
}

// World is a cluster at one moment. Whatever takes a pass over it is worked out once,
// when it is first needed. It is for one goroutine.
type World struct {
	cluster *fit.Cluster
	objects *store.Store
	waiting map[workload.Key][]*v1.Pod

	traits     func() admission.Traits
	server     func() *admission.Server
	kinds      func() []fit.NodeKind
	room       func() *pack.Room
	rivals     func() []rival
	successors func() *successors
	budgets    *disruptionBudgets
	// occupants has the names of the pods that take up room, by namespace and workload.
	occupants map[string]map[workload.Key][]string
	// last has the pods of the workload that was last asked about, since it is played several times in a row.
	last struct {
		key       workload.Key
		occupants []fit.Occupant
	}
}

// New returns the world of some options.
func New(options Options) *World {
	w := &World{
		cluster:   options.Cluster,
		objects:   options.Objects,
		waiting:   map[workload.Key][]*v1.Pod{},
		occupants: map[string]map[workload.Key][]string{},
	}
	if w.objects == nil {
		w.objects = (*store.Store)(w.cluster.Objects())
	}
	for _, pod := range options.Waiting {
		if key := workload.Of(pod); conditions.StateOf(pod) != conditions.None {
			w.waiting[key] = append(w.waiting[key], pod)
		}
	}
	present := sync.OnceValue(w.cluster.NodeKinds)
	w.traits = sync.OnceValue(func() admission.Traits { return admission.TraitsOf(present()) })
	w.server = sync.OnceValue(func() *admission.Server { return admission.NewServer(w.objects, w.traits()) })
	w.kinds = sync.OnceValue(func() []fit.NodeKind { return w.withDaemonSets(present()) })
	w.room = sync.OnceValue(func() *pack.Room { return pack.NewRoom(w.cluster, present()) })
	w.rivals = sync.OnceValue(w.listRivals)
	w.successors = sync.OnceValue(func() *successors { return newSuccessors(w, w.server()) })
	w.budgets = newDisruptionBudgets(w, w.objects)
	return w
}

// Cluster returns the model, which must not be changed.
func (w *World) Cluster() *fit.Cluster { return w.cluster }

// Objects returns the workloads and what admission reads, which must not be changed.
func (w *World) Objects() *store.Store { return w.objects }

// Server returns the stand-in for the API server.
func (w *World) Server() *admission.Server { return w.server() }

// NodeKinds is like [fit.Cluster.NodeKinds], but a new node has a pod of each DaemonSet that
// suits it, even if that has none on the nodes that exist.
func (w *World) NodeKinds() []fit.NodeKind { return w.kinds() }

// Stored returns a workload's object, or nil if that was not read, or was saved without its template. A Pod has none.
func (w *World) Stored(key workload.Key) catalog.Object { return StoredIn(w.objects, key) }

// StoredIn is like [World.Stored] for any store.
func StoredIn(objects *store.Store, key workload.Key) catalog.Object {
	entry := catalog.Named(key.Kind)
	if entry == nil || key.Kind == workload.Pod {
		return nil
	}
	object := objects.Get(entry.Kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
	if !workload.HasTemplate(object) {
		return nil
	}
	return object
}

// Waiting returns the pods of a workload that wait for a node.
func (w *World) Waiting(key workload.Key) []*v1.Pod { return w.waiting[key] }

// KeyOf returns the workload that a pod belongs to.
func KeyOf(o fit.Occupant) workload.Key {
	if o.OwnerKind == "" {
		return workload.Key{Kind: workload.Pod, Namespace: o.Namespace, Name: o.Name}
	}
	return workload.Owning(workload.Key{Kind: o.OwnerKind, Namespace: o.Namespace, Name: o.OwnerName}, o.Labels)
}

// Occupants returns, by name, the pods of a workload that take up room. The result must not be modified.
func (w *World) Occupants(key workload.Key) []fit.Occupant {
	if w.last.key != key {
		w.last.key, w.last.occupants = key, w.findOccupants(key)
	}
	return w.last.occupants
}

// RunningPods counts those of a workload that have a node, and are not terminating.
func (w *World) RunningPods(key workload.Key) (count int) {
	for _, o := range w.Occupants(key) {
		if !o.Nominated && !o.Terminating {
			count++
		}
	}
	return count
}

func (w *World) findOccupants(key workload.Key) []fit.Occupant {
	if w.occupants[key.Namespace] == nil {
		byWorkload := map[workload.Key][]string{}
		for o := range w.cluster.PodsIn(key.Namespace) {
			owner := KeyOf(o)
			byWorkload[owner] = append(byWorkload[owner], o.Name)
		}
		w.occupants[key.Namespace] = byWorkload
	}
	names := w.occupants[key.Namespace][key]
	slices.Sort(names)
	occupants := make([]fit.Occupant, len(names))
	for i, name := range names {
		occupants[i], _ = w.cluster.Pod(types.NamespacedName{Namespace: key.Namespace, Name: name})
	}
	return occupants
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
