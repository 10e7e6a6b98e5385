package scenario

import (
	"cmp"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// Kinds returns those that a model needs for every answer of this release, besides those of the package dra.
// Later releases may add some, so mark as complete only what has been read. With "nodepools",
// "nodeclaims" and "configmaps" too, the answers say what the autoscalers would do.
func Kinds() []fit.Kind {
	kinds := append(fit.Kinds(), fit.CSIStorageCapacities)
	for _, kind := range []catalog.Kind{
		catalog.Deployments, catalog.ReplicaSets, catalog.StatefulSets, catalog.DaemonSets, catalog.Jobs,
		catalog.PodDisruptionBudgets, catalog.HorizontalPodAutoscalers,
		catalog.LimitRanges, catalog.ResourceQuotas, catalog.PriorityClasses, catalog.RuntimeClasses,
	} {
		kinds = append(kinds, fit.Kind(kind))
	}
	return kinds
}

// Options configure a [Simulator]. The zero value is valid.
type Options struct {
	// Waiting has the pods that wait for a node already, from all namespaces. They may take room first.
	Waiting []*v1.Pod
	// NodeKinds may be added, as far as the autoscalers' limits allow. Nil means those of [demand.Kinds].
	NodeKinds []fit.NodeKind
	// NoAdvice leaves out the nodes to add and the search for fixes, which are most of the work where a scenario is not safe.
	NoAdvice bool
	// TemplatesAreTrimmed is set if the model's workloads lack their images and the like. Each that is applied then counts as changed.
	TemplatesAreTrimmed bool
	// Now, Kubeconfig and Context are as in [explain.Options].
	Now                 time.Time
	Kubeconfig, Context string
}

// Simulator answers questions about a cluster at one moment. What takes a pass
// over the cluster is worked out once for all of them. It is for one goroutine.
type Simulator struct {
	options Options
	// lacksPods is set if the model has only some of the running pods. What is
	// short even so is short, so the answers go on as if those were all, and none is safe.
	lacksPods bool
	// world has the waiting pods placed, as far as they fit.
	world func() *sim.World
	kinds func() []fit.NodeKind
	fleet func() *fleet.Fleet
}

// New takes a model that has [fit.Options.KeepSpecs] and [Kinds]. Without one of those, no answer
// that needs it is safe. Later changes to the model do not show. A nil cluster is one of which nothing is known.
func New(cluster *fit.Cluster, options Options) *Simulator {
	cluster = cluster.Clone()
	s := &Simulator{options: options, lacksPods: !cluster.IsComplete(fit.Pods)}
	for range cluster.PodsIn(metav1.NamespaceAll) {
		cluster.MarkComplete(fit.Pods)
		break
	}
	s.world = sync.OnceValue(func() *sim.World {
		return settled(sim.New(sim.Options{Cluster: cluster, Waiting: podset.WithoutNil(options.Waiting)}))
	})
	s.fleet = sync.OnceValue(func() *fleet.Fleet { return fleet.New(s.world(), fleet.At(options.Now)) })
	s.kinds = sync.OnceValue(func() []fit.NodeKind {
		if options.NodeKinds == nil {
			return demand.Kinds(cluster)
		}
		return slices.DeleteFunc(slices.Clone(options.NodeKinds), func(k fit.NodeKind) bool { return len(k.Nodes) == 0 })
	})
	return s
}

// settled returns the world once the scheduler has placed those of the waiting pods that it can.
func settled(w *sim.World) *sim.World {
	prepared, _ := w.Prepare(sim.Scenario{Rivals: w.AllWaiting()}) // It fails only for a change.
	if result := prepared.Run(sim.RunOptions{}); result.Placed() > 0 {
		return result.World()
	}
	return w
}

func (s *Simulator) commandsFor() kubectl.Cluster {
	return kubectl.Cluster{Kubeconfig: s.options.Kubeconfig, Context: s.options.Context}
}

// Workload names one in a namespace.
type Workload struct {
	Namespace string
	// Kind is as in a manifest, such as "Deployment". A pod with no controller is a workload of the kind "Pod".
	Kind, Name string
}

// String returns "Kind/name".
func (w Workload) String() string { return explain.Workload{Kind: w.Kind, Name: w.Name}.String() }

func (w Workload) key() workload.Key {
	return workload.Key{Kind: w.Kind, Namespace: cmp.Or(w.Namespace, metav1.NamespaceDefault), Name: w.Name}
}

func workloadAt(key workload.Key) Workload {
	return Workload{Namespace: key.Namespace, Kind: key.Kind, Name: key.Name}
}
