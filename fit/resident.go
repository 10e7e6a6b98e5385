package fit

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strconv"
	"unique"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
)

// resident is what the rules need of a pod that takes up room on a node. It does
// not change once it is in a model.
type resident struct {
	name     types.NamespacedName
	slot     int32
	priority int32
	// started and deadline are in seconds since 1970. deadline is when a terminating pod is to be gone.
	started, deadline uint32
	// uid is a checksum, which is enough to tell the pods of one node apart.
	uid                    uint32
	nominated, terminating bool
	pending, unready       bool
	// spec is zero unless the model keeps them.
	spec trim.Spec
	// scheduler is set for a nominated pod only.
	scheduler unique.Handle[string]
	owner     unique.Handle[owner]
	// requests is shared with the pods that have the same labels, if it is the same.
	requests *amounts
	labels   *trait[labels.Set]
	// antiAffinity and holds are nil if the pod has none, as most do.
	antiAffinity *trait[[]term]
	holds        *holdings
}

// owner is a pod's controller. It is empty for a pod that has none.
type owner struct{ kind, name string }

// The owners whose pods are on every node that suits them. A static pod is owned by its node.
const (
	daemonPodOwner = "DaemonSet"
	staticPodOwner = "Node"
)

func ownerOf(pod *v1.Pod) owner {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return owner{ref.Kind, ref.Name}
	}
	return owner{}
}

// holdings are the things that a pod can keep from other pods, besides resources.
type holdings struct {
	ports  []hostPort
	claims []podclaims.Ref
	disks  []v1.VolumeSource
}

// nodeTakenBy returns the node on which pod takes up room, if any.
func nodeTakenBy(pod *v1.Pod) (node string, nominated bool) {
	switch {
	case pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed:
		return "", false
	case pod.Spec.NodeName != "" || record.IsNudged(pod):
		return pod.Spec.NodeName, false
	default:
		return pod.Status.NominatedNodeName, true
	}
}

func newResident(pod *v1.Pod, counting resourcehelper.PodResourcesOptions) *resident {
	r := &resident{
		name:         nameOf(pod),
		uid:          checksumOf(pod.UID),
		owner:        unique.Make(ownerOf(pod)),
		priority:     corev1helper.PodPriority(pod),
		terminating:  pod.DeletionTimestamp != nil,
		pending:      pod.Status.Phase == v1.PodPending,
		unready:      isUnready(pod),
		started:      secondsOf(pod.Status.StartTime),
		deadline:     secondsOf(pod.DeletionTimestamp),
		requests:     new(amountsOf(resourcehelper.PodRequests(pod, counting))),
		labels:       labelsTrait(pod.Labels),
		antiAffinity: antiAffinityTrait(pod),
	}
	r.requests.common[podsIndex] = 1
	ports, claims, disks := hostPortsOf(pod), podclaims.Refs(pod), disksOf(pod)
	if len(ports)+len(claims)+len(disks) > 0 {
		r.holds = &holdings{ports, claims, disks}
	}
	return r
}

// isUnready takes a running pod that lacks the condition to be ready, since a snapshot keeps that only if it is not.
func isUnready(pod *v1.Pod) bool {
	ready, isStated := conditions.Get(pod, v1.PodReady)
	return pod.Status.Phase == v1.PodPending || (isStated && ready.Status != v1.ConditionTrue)
}

func checksumOf(uid types.UID) uint32 { return crc32.ChecksumIEEE([]byte(uid)) }

// secondsOf takes a time that is not set to be later than any other.
func secondsOf(t *metav1.Time) uint32 {
	if t == nil {
		return math.MaxUint32
	}
	return uint32(min(max(0, t.Unix()), math.MaxUint32))
}

func labelsTrait(set labels.Set) *trait[labels.Set] {
	key := make([]byte, 0, 256)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		for _, text := range [...]string{name, set[name]} {
			key = strconv.AppendInt(key, int64(len(text)), 10)
			key = append(append(key, ':'), text...)
		}
	}
	return &trait[labels.Set]{string(key), set}
}

// isSiblingOf reports whether the two pods have one controller.
func (r *resident) isSiblingOf(other *resident) bool {
	return r.owner.Value() != owner{} && r.owner == other.owner && r.name.Namespace == other.name.Namespace
}

// object names the pod in a [Blocker].
func (r *resident) object() string { return "Pod/" + r.name.String() }

// blocker returns a blocker that the pod is behind.
func (r *resident) blocker(code Code, detail string) Blocker {
	return Blocker{Code: code, Detail: detail, Object: r.object(), Subject: Subject{Pod: r.name}}
}

// firstByName returns whichever pod sorts first, or the one that is not nil. Of
// several pods that are in the way, a blocker thus always names the same one.
func firstByName(a, b *resident) *resident {
	switch {
	case a == nil:
		return b
	case b == nil, a.name.Namespace < b.name.Namespace, a.name.Namespace == b.name.Namespace && a.name.Name < b.name.Name:
		return a
	default:
		return b
	}
}
