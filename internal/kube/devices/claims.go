package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Unchecked starts each text by which the model names something about devices that it has not checked.
const Unchecked = "DRA devices"

const errorOn = Unchecked + ": whether the scheduler gets past the error that it meets on "

// ErrorOn returns the text for a node on which the allocator fails.
func ErrorOn(node string) string { return errorOn + node }

// IsAboutAnError reports whether a text is from [ErrorOn].
func IsAboutAnError(unchecked string) bool { return strings.HasPrefix(unchecked, errorOn) }

// The kinds that a [Claim] may lack.
const (
	ClaimKind    = "ResourceClaim"
	TemplateKind = "ResourceClaimTemplate"
)

// Claim is one of a pod's claims.
type Claim struct {
	// ResourceClaim is nil if the object of Kind and Source was not found. It must not be modified.
	*resourcev1.ResourceClaim
	// Kind and Source name the claim, or the template that it has yet to be made from.
	Kind, Source string
	// Template is the name of the template that it comes from, if it does.
	Template string
	// Resource is set, and none of the above, for the claim that the scheduler makes for an extended resource.
	Resource v1.ResourceName
}

// ClaimsOf returns the claims that a pod lists. One that has yet to be made from its template is
// given as the controller would make it, under a name that no real one has.
func ClaimsOf(objects *store.Store, pod *v1.Pod) (claims []Claim) {
	for _, ref := range pod.Spec.ResourceClaims {
		c := Claim{Kind: ClaimKind, Source: ptr.Deref(ref.ResourceClaimName, ""), Template: ptr.Deref(ref.ResourceClaimTemplateName, "")}
		made := slices.IndexFunc(pod.Status.ResourceClaimStatuses, func(s v1.PodResourceClaimStatus) bool { return s.Name == ref.Name })
		switch {
		case c.Template == "":
		case made < 0:
			c.Kind, c.Source = TemplateKind, c.Template
		case pod.Status.ResourceClaimStatuses[made].ResourceClaimName == nil: // None is needed.
			continue
		default:
			c.Source = *pod.Status.ResourceClaimStatuses[made].ResourceClaimName
		}
		if c.Kind == ClaimKind {
			c.ResourceClaim, _ = store.Get[*resourcev1.ResourceClaim](objects, pod.Namespace, c.Source)
		} else if template, exists := store.Get[*resourcev1.ResourceClaimTemplate](objects, pod.Namespace, c.Template); exists {
			c.ResourceClaim = newClaim(pod, ref.Name, template.Spec.Spec)
		}
		claims = append(claims, c)
	}
	return claims
}

func newClaim(pod *v1.Pod, suffix string, spec resourcev1.ResourceClaimSpec) *resourcev1.ResourceClaim {
	owner := metav1.OwnerReference{Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + "-#" + suffix, OwnerReferences: []metav1.OwnerReference{owner}}
	return &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: spec}
}

// String names the claim for people, by what its author wrote.
func (c Claim) String() string {
	switch {
	case c.Resource != "":
		return "its request for " + string(c.Resource)
	case c.Template != "":
		return "its claim from the template " + c.Template
	default:
		return "the claim " + c.Source
	}
}

// IsAllocated reports whether the claim has its devices.
func (c Claim) IsAllocated() bool { return c.ResourceClaim != nil && c.Status.Allocation != nil }

// Request is a request of a claim, or one alternative of such.
type Request struct {
	// Name is "request" or "request/alternative".
	Name string
	resourcev1.ExactDeviceRequest
}

// capacities returns what the request asks of each device.
func (r Request) capacities() map[resourcev1.QualifiedName]resource.Quantity {
	return ptr.Deref(r.Capacity, resourcev1.CapacityRequirements{}).Requests
}

// Requests returns, for each request of the claim, its alternatives. There are none for a sort of request that is not known.
func (c Claim) Requests() [][]Request {
	if c.ResourceClaim == nil {
		return nil
	}
	all := make([][]Request, len(c.Spec.Devices.Requests))
	for i, r := range c.Spec.Devices.Requests {
		if r.Exactly != nil {
			all[i] = append(all[i], Request{r.Name, *r.Exactly})
		}
		for _, sub := range r.FirstAvailable {
			all[i] = append(all[i], Request{r.Name + "/" + sub.Name, resourcev1.ExactDeviceRequest{
				DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode,
				Count: sub.Count, Tolerations: sub.Tolerations, Capacity: sub.Capacity,
			}})
		}
	}
	return all
}

// WithDefaults returns a copy of a claim's spec with what the API server fills in, which a manifest lacks.
func WithDefaults(spec resourcev1.ResourceClaimSpec) resourcev1.ResourceClaimSpec {
	fillIn := func(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
		if *mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			*count = cmp.Or(*count, 1)
		}
		for i := range tolerations {
			tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
		}
	}
	spec = *spec.DeepCopy()
	for _, r := range spec.Devices.Requests {
		if r.Exactly != nil {
			fillIn(&r.Exactly.AllocationMode, &r.Exactly.Count, r.Exactly.Tolerations)
		}
		for i := range r.FirstAvailable {
			sub := &r.FirstAvailable[i]
			fillIn(&sub.AllocationMode, &sub.Count, sub.Tolerations)
		}
	}
	return spec
}

// IsImplicit reports whether a resource has the name that every DeviceClass has without asking for it.
func IsImplicit(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

// Backing returns the DeviceClass that provides an extended resource on the nodes which list none of it, or nil. Of several, the newest does.
func Backing(objects *store.Store, name v1.ResourceName) (backing *resourcev1.DeviceClass) {
	if !strings.Contains(string(name), "/") {
		return nil
	}
	for class := range store.All[*resourcev1.DeviceClass](objects) {
		if string(name) != resourcev1.ResourceDeviceClassPrefix+class.Name && string(name) != ptr.Deref(class.Spec.ExtendedResourceName, "") {
			continue
		}
		if backing == nil || cmp.Or(class.CreationTimestamp.Compare(backing.CreationTimestamp.Time), cmp.Compare(backing.Name, class.Name)) > 0 {
			backing = class
		}
	}
	return backing
}

// ExtendedClaims returns a claim for each of a pod's requests that a DeviceClass backs.
func ExtendedClaims(objects *store.Store, pod *v1.Pod, requests v1.ResourceList) (claims []Claim) {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		if class := Backing(objects, name); class != nil && amount.Sign() > 0 {
			request := resourcev1.DeviceRequest{Name: "request", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, Count: amount.Value()}}
			spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}}
			claims = append(claims, Claim{ResourceClaim: newClaim(pod, string(name), spec), Resource: name})
		}
	}
	return claims
}

// AreAskedBy reports whether a pod has a claim, or asks for a resource that one of the classes among objects backs.
func AreAskedBy(objects *store.Store, pod *v1.Pod) bool {
	isBacked := func(name v1.ResourceName) bool { return Backing(objects, name) != nil }
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(needs.ExtendedResources(pod), isBacked)
}
