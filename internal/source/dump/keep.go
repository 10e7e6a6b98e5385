package dump

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

func (s *Reader) wants(kind catalog.Kind) bool { return slices.Contains(s.options.Kinds, kind) }

// keep takes in an object of any kind but Pod. A damaged one ends the read if it
// decides where pods fit. Any other only makes the answers poorer.
func (s *Reader) keep(entry *catalog.Entry, raw []byte, h header, deleted bool) error {
	name := entry.NameOf(&metav1.ObjectMeta{Namespace: cmp.Or(h.Metadata.Namespace, metav1.NamespaceDefault), Name: h.Metadata.Name})
	if entry.Kind == catalog.ConfigMaps && name.Name != autoscaler.StatusName {
		return nil
	}
	if entry.Kind == catalog.ResourceSlices && h.APIVersion != entry.GroupVersionKind.GroupVersion().String() && h.APIVersion != "" {
		s.coverage.partial.Insert(entry.Kind) // Older versions have the attributes elsewhere.
		return nil
	}
	s.coverage.seen.Insert(entry.Kind)
	if !s.wants(entry.Kind) {
		return nil
	}
	if deleted {
		s.options.Cluster.Delete(named(entry.New(), name))
		return nil
	}

	object, err := decode(entry, raw, h)
	if err != nil {
		err = fmt.Errorf("%s %s: %w", entry.Name(), h.Metadata.Name, err)
		if entry.Has(catalog.ForFit) {
			return err
		}
		if !s.coverage.partial.Has(entry.Kind) {
			s.warn(fmt.Sprintf("each damaged %s is left out. The first is %v", entry.Name(), err), entry.Name())
		}
		return nil
	}
	s.coverage.implied.Insert(impliedBy(object)...)
	object, isOfUse := named(object, name), true
	if s.options.Untrimmed == nil || !s.options.Untrimmed(entry.Kind, name) {
		object, isOfUse = entry.Trim(object)
	}
	if isOfUse {
		s.options.Cluster.Set(object)
		s.kept++
	}
	return nil
}

func (s *Reader) keepPod(raw []byte, h header, deleted bool) error {
	name := types.NamespacedName{Namespace: cmp.Or(h.Metadata.Namespace, metav1.NamespaceDefault), Name: h.Metadata.Name}
	isNamed, isBound, isModelled := slices.Contains(s.options.PodNames, name.Name), h.Spec.NodeName != "", s.wants(catalog.Pods)
	s.coverage.sawPods = true
	delete(s.pods, name)
	switch {
	case deleted:
		s.options.Cluster.Delete(named(&v1.Pod{}, name))
		return nil
	case isBound && isModelled:
		s.coverage.seen.Insert(catalog.Pods)
		s.kept++
	case isBound && !isNamed:
		return nil
	}

	pod := &v1.Pod{}
	if err := unmarshalRead(catalog.Pods.Entry(), raw, pod); err != nil {
		return fmt.Errorf("pod %s: %w", name, err)
	}
	pod.Namespace = name.Namespace
	s.coverage.implied.Insert(impliedBy(pod)...)
	if isModelled {
		s.options.Cluster.Set(pod)
	}
	if isNamed || conditions.StateOf(pod) != conditions.None {
		s.pods[name] = s.trimmer.Trim(pod)
	}
	return nil
}

func named(object catalog.Object, name types.NamespacedName) catalog.Object {
	object.SetNamespace(name.Namespace)
	object.SetName(name.Name)
	return object
}
