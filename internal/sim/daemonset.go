package sim

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// playDaemonSet makes a pod for each node that suits it. An old pod goes first, unless the set may surge.
func (f *forecaster) playDaemonSet(s *subject, set *appsv1.DaemonSet) {
	running, waiting := map[string][]fit.Occupant{}, map[string]*v1.Pod{}
	for _, o := range s.running {
		running[o.Node] = append(running[o.Node], o)
	}
	rolls := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	for _, pod := range s.waiting {
		if names := needs.NamedNodes(pod); len(names) == 1 && (!rolls || s.isCurrent(pod.Labels)) {
			waiting[names[0]] = pod
		} else {
			f.releaseWaiting(s, pod)
		}
	}
	prototype := f.prototype(s)
	if s.object != s.stored && s.refusal == nil {
		f.Daemons = append(f.Daemons, prototype)
	}
	asks := needs.Of(newPod(s.Key, set, "")) // The controller goes by the template, before admission.
	nodes := f.Cluster.Nodes()
	surge := min(1, workload.PaceOf(set, len(nodes)).Surge)
	for _, node := range nodes {
		old := running[node.Name]
		isCurrent := func(o fit.Occupant) bool { return !rolls || s.isCurrent(o.Labels) }
		switch {
		case !asks.Selects(node):
			f.remove(s, old)
		case len(old) == 0 && !asks.MayUse(node):
		case slices.ContainsFunc(old, isCurrent), !asks.MayUse(node): // A taint that only forbids scheduling leaves a pod where it is.
			s.wanted++
			s.kept++
		default:
			s.wanted++
			pod := waiting[node.Name]
			if pod == nil {
				pod = f.copyOf(prototype, s.Name+"-#"+node.Name)
				pinTo(&pod.Spec, node.Name)
			}
			f.sequences = append(f.sequences, &sequence{subject: s, old: old, pods: []*v1.Pod{pod}, minAvailable: surge})
		}
	}
}

// tolerateTrouble adds the tolerations that keep a DaemonSet's pods on a node that is in trouble.
func tolerateTrouble(spec *v1.PodSpec) {
	tolerate := func(effect v1.TaintEffect, keys ...string) {
		for _, key := range keys {
			spec.Tolerations = append(spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(v1.TaintEffectNoExecute, v1.TaintNodeNotReady, v1.TaintNodeUnreachable)
	tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeUnschedulable, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure)
	if spec.HostNetwork {
		tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeNetworkUnavailable)
	}
}

// DaemonPods returns a pod of each DaemonSet, tied to no node.
func (w *World) DaemonPods() (pods []*v1.Pod) {
	for _, set := range store.Sorted[*appsv1.DaemonSet](w.objects) {
		if !workload.HasTemplate(set) || set.DeletionTimestamp != nil {
			continue
		}
		// One that admission would refuse takes no room, but one that cannot be judged may.
		pod := SampleOf(set)
		if err := w.server().AdmitPod(pod); err == nil || errors.Is(err, admission.ErrUnknown) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// withDaemonSets gives the new nodes of each kind the DaemonSets' pods. It keeps a pod that runs on the kind's
// first node and is no smaller, since that shows what webhooks add. It leaves out one that is too large for the node.
func (w *World) withDaemonSets(present []fit.NodeKind) []fit.NodeKind {
	daemons := w.DaemonPods()
	if len(daemons) == 0 {
		return present
	}
	asks := make([]*needs.Pod, len(daemons))
	for i, pod := range daemons {
		asks[i] = needs.Of(pod)
	}
	kinds := make([]fit.NodeKind, len(present))
	for k, kind := range present {
		running := map[workload.Key]v1.ResourceList{}
		for _, o := range w.cluster.PodsOn(kind.Nodes[0].Name) {
			if o.IsPerNode() && !o.Nominated && !o.Terminating {
				running[KeyOf(o)] = o.Requests()
			}
		}
		var taken []*v1.Pod
		for i, pod := range daemons {
			requests, runs := running[workload.Of(pod)]
			isCovered := runs && asks[i].HasRoom(&v1.Node{Status: v1.NodeStatus{Allocatable: requests}})
			if !isCovered && asks[i].HasRoom(kind.Nodes[0]) {
				taken = append(taken, pod)
			}
		}
		kinds[k] = kind.WithDaemons(taken...)
	}
	return kinds
}

// IsInUse reports whether a node has other pods than those that every node has, such as a DaemonSet's.
func IsInUse(cluster *fit.Cluster, node string) bool {
	return slices.ContainsFunc(cluster.PodsOn(node), func(o fit.Occupant) bool { return !o.IsPerNode() })
}
