// Package remedy does what a fix asks of a cluster's owner, without the help of the model under test.
package remedy

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// NewNodeLike returns a healthy copy of one of the nodes among objects, with copies of
// its CSINode, its DaemonSets' pods, its ResourceSlices and its own storage capacities.
func NewNodeLike(objects []runtime.Object, like, name string) []runtime.Object {
	var added []runtime.Object
	for _, object := range objects {
		switch o := object.(type) {
		case *v1.Node:
			if o.Name == like {
				added = append(added, copyNode(o, name))
			}
		case *storagev1.CSINode:
			if o.Name == like {
				added = append(added, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: o.Annotations}, Spec: o.Spec})
			}
		case *resourcev1.ResourceSlice:
			if ptr.Deref(o.Spec.NodeName, "") == like {
				slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: o.Name + "-" + name}, Spec: o.Spec}
				slice.Spec.NodeName, slice.Spec.Pool.Name = &name, name
				added = append(added, slice)
			}
		case *storagev1.CSIStorageCapacity:
			if o.NodeTopology != nil && o.NodeTopology.MatchLabels[v1.LabelHostname] == like {
				added = append(added, emptyCapacity(objects, o, like, name))
			}
		case *v1.Pod:
			if owner := metav1.GetControllerOf(o); o.Spec.NodeName == like && owner != nil && owner.Kind == "DaemonSet" && o.DeletionTimestamp == nil {
				pod := o.DeepCopy()
				pod.Name, pod.UID, pod.Spec.NodeName = o.Name+"-"+name, types.UID(o.Name+"-"+name), name
				added = append(added, pod)
			}
		}
	}
	return added
}

// emptyCapacity returns a node's capacity for another, which has none of its volumes.
func emptyCapacity(objects []runtime.Object, old *storagev1.CSIStorageCapacity, like, name string) *storagev1.CSIStorageCapacity {
	capacity := old.DeepCopy()
	capacity.Name, capacity.NodeTopology.MatchLabels[v1.LabelHostname] = old.Name+"-"+name, name
	for _, object := range objects {
		pv, isVolume := object.(*v1.PersistentVolume)
		if !isVolume || old.Capacity == nil || volume.GetPersistentVolumeClass(pv) != old.StorageClassName {
			continue
		}
		if pv.Spec.NodeAffinity != nil && volume.CheckNodeAffinity(pv, map[string]string{v1.LabelHostname: like}) == nil {
			capacity.Capacity.Add(*pv.Spec.Capacity.Storage())
		}
	}
	if old.Capacity != nil && old.MaximumVolumeSize != nil && old.MaximumVolumeSize.Equal(*old.Capacity) {
		capacity.MaximumVolumeSize = capacity.Capacity
	}
	return capacity
}

func copyNode(like *v1.Node, name string) *v1.Node {
	like = like.DeepCopy()
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: like.Labels}, Status: like.Status}
	node.Spec.Taints = slices.DeleteFunc(like.Spec.Taints, func(t v1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	if _, ok := node.Labels[v1.LabelHostname]; ok {
		node.Labels[v1.LabelHostname] = name
	}
	return node
}
