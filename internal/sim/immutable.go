package sim

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
)

// isRefusedUpdate reports whether the API server would keep an object's namesake as it is, because the object differs
// from it in an immutable field that bears on scheduling. If so, it says that in a note.
func (f *forecaster) isRefusedUpdate(object catalog.Object) bool {
	entry, _ := catalog.Of(object)
	stored := f.Cluster.Objects().Get(fit.Kind(entry.Kind), object.GetNamespace(), object.GetName())
	if stored == nil {
		return false
	}
	field := changedImmutableField(stored, object)
	if field != "" {
		f.notef("Warning: %s exists with another %s, which the API server does not let change. The plan takes it as it is. To replace it, delete it first.", KeyOfObject(object), field)
	}
	return field != ""
}

// changedImmutableField returns "" if there is none. The objects are of one kind.
func changedImmutableField(stored, applied runtime.Object) string {
	switch after := applied.(type) {
	case *resourcev1.ResourceClaim:
		if !askAlike(stored.(*resourcev1.ResourceClaim).Spec, after.Spec) {
			return "spec"
		}
	case *resourcev1.ResourceClaimTemplate:
		if !askAlike(stored.(*resourcev1.ResourceClaimTemplate).Spec.Spec, after.Spec.Spec) {
			return "spec"
		}
	case *schedulingv1.PriorityClass:
		before := stored.(*schedulingv1.PriorityClass)
		if before.Value != after.Value {
			return "value"
		}
		if ptr.Deref(before.PreemptionPolicy, v1.PreemptLowerPriority) != ptr.Deref(after.PreemptionPolicy, v1.PreemptLowerPriority) {
			return "preemptionPolicy"
		}
	case *storagev1.StorageClass:
		before := stored.(*storagev1.StorageClass)
		if before.Provisioner != after.Provisioner {
			return "provisioner"
		}
		if ptr.Deref(before.VolumeBindingMode, storagev1.VolumeBindingImmediate) != ptr.Deref(after.VolumeBindingMode, storagev1.VolumeBindingImmediate) {
			return "volumeBindingMode"
		}
	}
	return ""
}

// askAlike compares the requests and the constraints of two claims. Their configuration is not read from the cluster.
func askAlike(a, b resourcev1.ResourceClaimSpec) bool {
	first, second := devices.WithDefaults(a).Devices, devices.WithDefaults(b).Devices
	return equality.Semantic.DeepEqual(first.Requests, second.Requests) && equality.Semantic.DeepEqual(first.Constraints, second.Constraints)
}
