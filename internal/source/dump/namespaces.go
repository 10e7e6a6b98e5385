package dump

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// namespaces is the evidence for whether the inputs have the pods of all namespaces. With
// only some of the running pods, nodes look emptier than they are.
type namespaces struct {
	// named has each namespace that the inputs have, or have anything in. The others are parts of it.
	named, withObjects, withPods sets.Set[string]
	// withReadyWorkloads has those in which a workload says that some of its pods are ready.
	withReadyWorkloads sets.Set[string]
	hasKubelets        bool

	// "kubectl cluster-info dump" writes a list of pods for each namespace that it reads,
	// even an empty one. Nothing else saves ReplicationControllers beside them.
	podLists, emptyPodLists int
	isClusterInfo           bool
}

func newNamespaces() namespaces {
	return namespaces{named: sets.New[string](), withObjects: sets.New[string](), withPods: sets.New[string](), withReadyWorkloads: sets.New[string]()}
}

// HasNamespace reports whether the inputs have a namespace, or anything in it.
func (s *Reader) HasNamespace(name string) bool { return s.namespaces.named.Has(name) }

func (n *namespaces) noteObject(h header, kind string) {
	namespace := cmp.Or(h.Metadata.Namespace, metav1.NamespaceDefault)
	switch {
	case kind == "Namespace":
		n.named.Insert(h.Metadata.Name)
	case kind == "Node":
		n.hasKubelets = n.hasKubelets || h.Status.NodeInfo != nil && h.Status.NodeInfo.KubeletVersion != ""
	case kind == "Pod" && !h.isManifest():
		n.withPods.Insert(namespace)
		fallthrough
	case h.Metadata.Namespace != "" && h.Metadata.CreationTimestamp != "":
		n.withObjects.Insert(namespace)
		fallthrough
	case h.Metadata.Namespace != "", kind == "Pod":
		n.named.Insert(namespace)
	}
	if entry := catalog.Find(h.APIVersion, kind); entry != nil && h.Status.ReadyReplicas+h.Status.NumberReady > 0 {
		n.withReadyWorkloads.Insert(namespace)
	}
}

func (n *namespaces) noteList(kind string, items int) {
	switch kind {
	case "ReplicationControllerList":
		n.isClusterInfo = true
	case "PodList":
		n.podLists++
		if items == 0 {
			n.emptyPodLists++
		}
	}
}

// checkNamespaces finds whether the running pods are those of only some namespaces.
func (s *Reader) checkNamespaces() {
	sign := s.signOfMissingPods()
	if sign == "" || !s.wants(catalog.Pods) {
		return
	}
	s.warn(sign+", so other pods may wait or take up room", "Pod")
	for namespace := range s.namespaces.withPods {
		s.options.Cluster.MarkCompleteIn(namespace, fit.Pods)
	}
}

func (s *Reader) signOfMissingPods() string {
	// Every cluster has four namespaces, and nothing runs in kube-public or kube-node-lease.
	const systemNamespaces, emptySystemNamespaces = 4, 2
	n := &s.namespaces
	podless := sets.List(n.withReadyWorkloads.Difference(n.withPods))
	isFromSnapshot := slices.ContainsFunc(s.snapshots, func(summary snapshot.Summary) bool { return summary.Kinds[catalog.Pods] == snapshot.Whole })
	switch {
	case isFromSnapshot, s.bundle.layout != noLayout, s.Gap(catalog.Pods) != nil: // These say for themselves what they lack.
		return ""
	case n.isClusterInfo && (n.podLists < systemNamespaces || n.emptyPodLists < emptySystemNamespaces):
		return `the input seems to come from "kubectl cluster-info dump" without --all-namespaces`
	case len(podless) > 0:
		return fmt.Sprintf("the input has no pod of the namespace %s, where a workload has ready ones", podless[0])
	case n.isClusterInfo, n.withPods.Len() != 1:
		return ""
	case s.seemsSavedInFull() && (n.withObjects.Len() > 1 || !n.hasKubelets): // A cluster for tests can have its pods in one.
		return ""
	default:
		return fmt.Sprintf("the input has the pods of only one namespace, %s", sets.List(n.withPods)[0])
	}
}
