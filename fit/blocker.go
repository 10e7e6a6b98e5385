package fit

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
)

// Code names a kind of blocker. They are the codes of docs/causes.md, and later
// releases may add some. A [Rule] may use its own.
type Code string

// The codes of the built-in rules, and of the packages recent and dra.
const (
	NodeUnschedulable    Code = "NodeUnschedulable"
	UntoleratedTaint     Code = "UntoleratedTaint" // Detail is the taint's key.
	NodeAffinity         Code = "NodeAffinity"
	NodeFeature          Code = "NodeFeature"
	InsufficientResource Code = "InsufficientResource" // Detail is the resource.
	TooManyPods          Code = "TooManyPods"
	HostPort             Code = "HostPort"
	TopologySpread       Code = "TopologySpread"
	PodAffinity          Code = "PodAffinity"
	PodAntiAffinity      Code = "PodAntiAffinity"
	VolumeUnbound        Code = "VolumeUnbound"
	VolumeTopology       Code = "VolumeTopology"
	VolumeLimit          Code = "VolumeLimit"
	VolumeCapacity       Code = "VolumeCapacity"
	DeviceClaim          Code = "DeviceClaim"
)

// Fault tells apart the blockers of [DeviceClaim], and those of [VolumeCapacity]. Later releases may add some.
type Fault string

// The faults. Only the first two are for storage too.
const (
	// NotPublished means that the driver has published nothing of the class for the node, or only a part of a pool.
	NotPublished = Fault(devices.NotPublished)
	// TooLarge means that the claim asks for more than the node has. No device that is freed would change that.
	TooLarge = Fault(devices.TooLarge)
	// NoMatch means that the node has devices of the class, and that none matches the claim's selectors.
	NoMatch = Fault(devices.NoMatch)
	// Tainted means that too few are without a taint that the claim does not tolerate.
	Tainted = Fault(devices.Tainted)
	// InUse means that too few are free.
	InUse = Fault(devices.InUse)
	// Elsewhere means that the claim has its devices already, out of the node's reach.
	Elsewhere Fault = "Elsewhere"
	// Invalid means that the claim, its template or its class is missing or cannot be used, as when a selector fails.
	Invalid = Fault(devices.Invalid)
)

// Blocker is one reason that a pod does not fit a node.
type Blocker struct {
	Code Code `json:"code"`
	// Detail says what is wrong. Unless the code says what it is, its wording may change.
	Detail string `json:"detail"`
	// Object is what is behind it, if anything: a taint as "key=value:Effect", or
	// an object as "Kind/namespace/name" or "Kind/name".
	Object string `json:"object,omitempty"`
	// Needs and Free are set if the node has too little of something. Free is never
	// negative, and leaves out the room that is held for nominated pods. It is nil if
	// the model lacks some of what may be using the node.
	Needs *resource.Quantity `json:"needs,omitempty"`
	Free  *resource.Quantity `json:"free,omitempty"`
	// Subject is what the blocker is about, for programs. It is not part of the JSON.
	Subject Subject `json:"-"`
}

// Subject is what a [Blocker] is about. The fields that do not apply are zero, and later
// releases may add some. It holds only values, so the subjects from two checks of the
// same pod and cluster are equal. A [Rule] that uses a built-in code may set it too.
type Subject struct {
	// Pod is the other pod that is in the way: one that holds the port, the disk or the
	// claim, one that an anti-affinity is between, or a nominated one whose room is held. For
	// [DeviceClaim] it has one of the devices, or shares the claim.
	Pod types.NamespacedName
	// Taint is the taint of an [UntoleratedTaint] or of a [Tainted] device, without its TimeAdded.
	Taint v1.Taint
	// HostPort is the number of the port of a [HostPort].
	HostPort int32
	// Term is a position in one of the pod's lists, counted from 1: in all of its
	// topologySpreadConstraints for [TopologySpread], and in the required terms for
	// [PodAffinity] and [PodAntiAffinity]. It is 0 if the anti-affinity is the other pod's.
	Term int
	// Claim is the name of the pod's PersistentVolumeClaim, for [VolumeUnbound], [VolumeTopology] and
	// [VolumeCapacity], and for a [VolumeLimit] that is due to ReadWriteOncePod. For [DeviceClaim] it is that
	// of the ResourceClaim, or of the template while there is none. It is empty for an extended resource.
	Claim string
	// Driver is the CSI driver of a [VolumeLimit]. The node is at that driver's attach
	// limit if [Blocker.Needs] is set, and otherwise lacks the driver.
	// For [VolumeCapacity] and [DeviceClaim] it is the driver of Class.
	Driver string
	// Class is the StorageClass of a [VolumeCapacity], or the DeviceClass that a node lacks devices of.
	Class string
	Fault Fault
}

// String returns a phrase for people, such as "needs 2 cpu, 500m free (1500m short)".
func (b Blocker) String() string {
	switch {
	case b.Code == UntoleratedTaint && b.Object != "":
		return "untolerated taint " + b.Object
	case b.Code == InsufficientResource && b.Needs != nil:
		return b.describeShortfall()
	case b.Object != "":
		return cmp.Or(b.Detail, string(b.Code)) + " (" + b.Object + ")"
	default:
		return cmp.Or(b.Detail, string(b.Code))
	}
}

func (b Blocker) describeShortfall() string {
	name := v1.ResourceName(b.Detail)
	if b.Free == nil {
		return fmt.Sprintf("needs %s %s, which is more than can be free", units.Up(name, *b.Needs), b.Detail)
	}
	text := fmt.Sprintf("needs %s %s, %s free (%s short)", units.Up(name, *b.Needs), b.Detail, units.Down(name, *b.Free), units.Up(name, units.Minus(*b.Needs, *b.Free)))
	if b.Object != "" {
		text += ", with room held for " + b.Object
	}
	return text
}
