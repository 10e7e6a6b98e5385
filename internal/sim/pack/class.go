package pack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// member is one pod that is to be placed.
type member struct {
	pod *v1.Pod
	// name is the pod's own, unless it has none or another member has that.
	name types.NamespacedName
	// twins is set if the pod stands for many, and has no claims of its own. None of those then has its name.
	twins *twins
	// turn is the pod's position among those that were given.
	turn  int
	class *class
	// replaces is set if the pod was made for a victim of preemption.
	replaces *Victim
}

// twins is the members that share one pod.
type twins struct {
	class *class
	// placed is the name of one that has been placed, if any has.
	placed types.NamespacedName
}

// asked returns the pod to ask the model about.
func (m *member) asked() *v1.Pod {
	if m.twins != nil {
		return m.pod
	}
	return m.named()
}

// named returns the pod under the member's name, as the model needs it.
func (m *member) named() *v1.Pod {
	if m.name.Name == m.pod.Name {
		return m.pod
	}
	renamed := *m.pod
	renamed.Name = m.name.Name
	return &renamed
}

// class is pods that agree in what decides where they may run.
type class struct {
	// waiting has those that have no place yet.
	waiting []*member
	// sample is one of them, and workload the one that it belongs to.
	sample   *v1.Pod
	workload workload.Key
	// pins are the nodes that they name, if they may go to no other.
	pins    []string
	refusal refusal
	level   level
	size    size
	weight  float64
	reach   *reach
	// dependence is on what, besides a node's own room, labels and taints.
	dependence dependence
	// onePerNode is set if no two of the pods can share a node.
	onePerNode bool
	// isFollowed is set if other pods that wait must share a node with such pods.
	isFollowed     bool
	asksForDevices bool
	// isInDoubt is set if it is not known where the scheduler would find its devices. It is placed nowhere.
	isInDoubt bool
	// hasNoVictimsAt is one more than [searching.changes] was when it last found no pod to preempt.
	hasNoVictimsAt int
}

// level orders the claims to the room that exists: by priority, and then the
// pods that have been created before those that have not.
type level struct {
	priority int32
	created  bool
}

func (a level) compare(b level) int {
	if a.priority == b.priority && a.created != b.created {
		if a.created {
			return -1
		}
		return 1
	}
	return cmp.Compare(b.priority, a.priority)
}

type dependence int

const (
	// onNothing is a plain pod.
	onNothing dependence = iota
	// onHoldings is a pod with volumes, devices, host ports, anti-affinity, a pin or followers. A node that
	// refuses it goes on refusing it as more pods are placed.
	onHoldings
	// onNeighbours is a pod with a spread or pod affinity, which later pods can let in.
	onNeighbours
)

func newClass(pod *v1.Pod, s scale, r *reach, asksForDevices bool) *class {
	spec := &pod.Spec
	c := &class{
		sample:         pod,
		workload:       workload.Of(pod),
		pins:           needs.NamedNodes(pod),
		level:          level{corev1helper.PodPriority(pod), !pod.CreationTimestamp.IsZero()},
		size:           s.of(needs.Requests(pod)),
		reach:          r,
		asksForDevices: asksForDevices,
		onePerNode:     avoidsItsLike(pod) || len(needs.HostPorts(spec)) > 0,
	}
	c.size[podsIndex] = 1
	c.weight = s.weight(c.size)
	switch {
	case len(needs.HardSpreads(spec))+len(needs.AffinityTerms(spec)) > 0:
		c.dependence = onNeighbours
	case c.onePerNode, asksForDevices, len(needs.AntiAffinityTerms(spec))+len(c.pins)+len(storageOf(pod)) > 0:
		c.dependence = onHoldings
	}
	return c
}

func avoidsItsLike(pod *v1.Pod) bool {
	return slices.ContainsFunc(needs.AntiAffinityTerms(&pod.Spec), func(t v1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(t.LabelSelector)
		inOwnNamespace := slices.Contains(t.Namespaces, pod.Namespace) || (len(t.Namespaces) == 0 && t.NamespaceSelector == nil)
		return err == nil && t.TopologyKey == v1.LabelHostname && inOwnNamespace && selector.Matches(labels.Set(pod.Labels))
	})
}

func (c *class) isPlaced() bool { return len(c.waiting) == 0 }

// wantsMostRoom reports whether other pods may have to follow the first of c to its node.
func (c *class) wantsMostRoom() bool {
	return c.isFollowed || len(needs.AffinityTerms(&c.sample.Spec)) > 0
}

// markFollowed finds the classes that others have an affinity to by hostname. It does not
// look at namespaces, since a class that is marked needlessly is only packed less tightly.
func markFollowed(classes []*class) {
	classes = slices.DeleteFunc(slices.Clone(classes), (*class).isPlaced)
	selectors := map[string]labels.Selector{}
	for _, c := range classes {
		for _, term := range needs.AffinityTerms(&c.waiting[0].pod.Spec) {
			if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil && term.TopologyKey == v1.LabelHostname {
				selectors[selector.String()] = selector
			}
		}
	}
	for _, selector := range selectors {
		for _, c := range classes {
			if selector.Matches(labels.Set(c.waiting[0].pod.Labels)) {
				c.isFollowed, c.dependence = true, max(c.dependence, onHoldings)
			}
		}
	}
}

// hardestFirst puts first the classes that others follow, then those with the
// fewest kinds of node to choose from, and then the largest.
func hardestFirst(a, b *class) int {
	if a.isFollowed != b.isFollowed {
		if a.isFollowed {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.reach.freedom, b.reach.freedom), cmp.Compare(b.weight, a.weight))
}

// splitPlain returns the classes that still wait, each part with the hardest first.
func splitPlain(classes []*class) (dependent, plain []*class) {
	for _, c := range slices.SortedStableFunc(slices.Values(classes), hardestFirst) {
		switch {
		case c.isPlaced():
		case c.dependence == onNothing:
			plain = append(plain, c)
		default:
			dependent = append(dependent, c)
		}
	}
	return dependent, plain
}

// reach is the nodes that some pods select and tolerate. Many classes share one.
type reach struct {
	needs *needs.Pod
	// freedom counts the kinds of node that are within reach.
	freedom int

	// The classes ask about one node after another, so the last answer is kept.
	lastNode   *v1.Node
	lastAnswer bool
}

func (r *reach) has(node *v1.Node) bool {
	if node != r.lastNode {
		r.lastNode, r.lastAnswer = node, r.needs.MayUse(node)
	}
	return r.lastAnswer
}

// reachKey is equal for pods that select and tolerate the same nodes.
func reachKey(pod *v1.Pod) string {
	spec := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if pod.Spec.Affinity != nil {
		spec.Affinity = &v1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity}
	}
	encoded, _ := spec.Marshal() // It does not fail for these types.
	return string(encoded)
}

// classKey is equal for pods that are alike. It leaves out the bulk of a spec, and what
// differs within a workload and seldom matters. That can cost a place, but cannot
// give a false one, since each pod is checked by itself.
func classKey(pod *v1.Pod, objects *store.Store) string {
	like := v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: maps.Clone(pod.Labels)}, Spec: pod.Spec}
	for _, key := range []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation} {
		delete(like.Labels, key)
	}
	like.Spec.Hostname, like.Spec.Volumes = "", storageOf(pod)
	like.Spec.Containers, like.Spec.InitContainers = essentials(pod.Spec.Containers), essentials(pod.Spec.InitContainers)
	like.Spec.Volumes = slices.DeleteFunc(like.Spec.Volumes, func(v v1.Volume) bool { return !needs.IsDisk(&v.VolumeSource) })
	var claims []string
	for _, use := range podclaims.Resolve(objects, pod) {
		claims = append(claims, claimKey(use))
	}
	for _, claim := range devices.ClaimsOf(objects, pod) {
		if claim.ResourceClaim == nil || claim.IsAllocated() {
			claims = append(claims, claim.Source)
		}
	}
	encoded, _ := like.Marshal() // It does not fail for these types.
	return fmt.Sprint(pod.CreationTimestamp.IsZero(), claims, string(encoded))
}

// claimKey is equal for claims that ask for the same and have yet to get a volume, as those of a new StatefulSet do.
func claimKey(use podclaims.Use) string {
	if !use.BindsLate() || use.Claim.DeletionTimestamp != nil || metav1.HasAnnotation(use.Claim.ObjectMeta, volume.AnnSelectedNode) {
		return use.Name
	}
	encoded, _ := use.Claim.Spec.Marshal() // It does not fail for these types.
	return use.ClassName() + " " + string(encoded)
}

func essentials(containers []v1.Container) []v1.Container {
	kept := make([]v1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		kept[i] = v1.Container{Resources: v1.ResourceRequirements{Requests: c.Resources.Requests}, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	return kept
}

// storageOf returns the volumes that can tie a pod to some nodes.
func storageOf(pod *v1.Pod) (volumes []v1.Volume) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil || needs.IsDisk(&v.VolumeSource) {
			volumes = append(volumes, *v)
		}
	}
	return volumes
}
