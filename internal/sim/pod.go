package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// newPod returns a pod of an object's template, which shares no memory with that and has yet to be admitted.
func newPod(key workload.Key, object catalog.Object, hash string) *v1.Pod {
	template := workload.Template(object).DeepCopy()
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: template.Labels}, Spec: template.Spec}
	owner := metav1.OwnerReference{Kind: key.Kind, Name: key.Name, Controller: new(true)}
	hash = cmp.Or(hash, newRevision)
	switch key.Kind {
	case workload.Deployment:
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
		owner.Kind, owner.Name = workload.ReplicaSet, key.Name+"-"+hash
	case workload.StatefulSet:
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, hash)
	case workload.DaemonSet:
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, hash)
		tolerateTrouble(&pod.Spec)
	case workload.Job, workload.CronJob:
		for _, label := range []string{batchv1.JobNameLabel, "job-name", batchv1.ControllerUidLabel, "controller-uid"} {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, label, cmp.Or(pod.Labels[label], key.Name))
		}
	}
	if key.Kind != workload.Pod {
		pod.OwnerReferences = []metav1.OwnerReference{owner}
	}
	pod.Spec.SchedulingGates = nil // The question is whether it would be placed once they are lifted.
	if name := pod.Spec.NodeName; name != "" {
		pinTo(&pod.Spec, name)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
		pod.Spec.NodeName = ""
	}
	return pod
}

// SampleOf returns a pod like those that a workload's object makes, before admission. It is
// for a reader that has to tell what a model will need, and has no claims of a StatefulSet's own.
func SampleOf(object catalog.Object) *v1.Pod { return newPod(KeyOfObject(object), object, "") }

// prototype returns the pod that the subject's new ones are copies of. If admission refuses it, the subject records that.
func (f *forecaster) prototype(s *subject) *v1.Pod {
	pod := newPod(s.Key, s.object, s.revision())
	err := f.server.AdmitPod(pod)
	if s.sample != nil {
		inherit(&pod.Spec, &s.sample.Spec, &s.storedPod.Spec, &workload.Template(s.stored).Spec)
		if errors.Is(err, admission.ErrUnknown) {
			err = nil
		}
	}
	for _, node := range s.avoids {
		keepOff(&pod.Spec, node)
	}
	s.refusal = cmp.Or(s.refusal, err)
	return pod
}

// inherit gives a new pod what webhooks, and policies that were not read, did to an earlier one.
// That shows as the difference between the earlier one, which is real, and what was expected of its template.
func inherit(spec, actual, expected, template *v1.PodSpec) {
	isInjected := func(c v1.Container) bool {
		return workload.Container(expected, c.Name) == nil && workload.Container(spec, c.Name) == nil
	}
	for _, c := range actual.InitContainers {
		if isInjected(c) {
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	for _, c := range actual.Containers {
		if isInjected(c) {
			spec.Containers = append(spec.Containers, c)
		}
	}
	for _, stated := range workload.Containers(template) {
		if to, from := workload.Container(spec, stated.Name), workload.Container(actual, stated.Name); to != nil && from != nil {
			inheritRequests(&to.Resources, from.Resources.Requests, stated.Resources)
		}
	}
	for _, t := range actual.Tolerations {
		if !slices.ContainsFunc(expected.Tolerations, func(other v1.Toleration) bool { return other.MatchToleration(&t) }) {
			spec.Tolerations = append(spec.Tolerations, t)
		}
	}
	for key, value := range actual.NodeSelector {
		if _, isExpected := expected.NodeSelector[key]; !isExpected {
			spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{key: value})
		}
	}
	if expected.Affinity == nil && spec.Affinity == nil && len(needs.NamedNodes(&v1.Pod{Spec: *actual})) == 0 {
		spec.Affinity = actual.Affinity.DeepCopy()
	}
	if len(expected.TopologySpreadConstraints)+len(spec.TopologySpreadConstraints) == 0 {
		spec.TopologySpreadConstraints = actual.TopologySpreadConstraints
	}
	if needs.Scheduler(&v1.Pod{Spec: *actual}) != needs.Scheduler(&v1.Pod{Spec: *expected}) {
		spec.SchedulerName = actual.SchedulerName
	}
	if expected.Overhead == nil && spec.Overhead == nil {
		spec.Overhead = actual.Overhead
	}
	if spec.Priority == nil {
		spec.Priority, spec.PreemptionPolicy = actual.Priority, actual.PreemptionPolicy
	}
}

// inheritRequests takes over a request that the new container lacks, and one that
// differs from what the template stated, as under a VerticalPodAutoscaler.
func inheritRequests(to *v1.ResourceRequirements, actual v1.ResourceList, stated v1.ResourceRequirements) {
	to.Requests = maps.Clone(to.Requests)
	for name, amount := range actual {
		_, isSet := to.Requests[name]
		_, isLimited := stated.Limits[name] // A limit stands for a request that is left out.
		if written, isStated := stated.Requests[name]; (!isSet && !isStated && !isLimited) || (isStated && !written.Equal(amount)) {
			if to.Requests == nil {
				to.Requests = v1.ResourceList{}
			}
			to.Requests[name] = amount
		}
	}
}

func byNodeName(operator v1.NodeSelectorOperator, node string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{node}}
}

// requireNodes replaces the required node affinity, and leaves what spec shares with other pods as it is.
func requireNodes(spec *v1.PodSpec, terms ...v1.NodeSelectorTerm) {
	affinity := *cmp.Or(spec.Affinity, &v1.Affinity{})
	affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}
	spec.Affinity = &affinity
}

func pinTo(spec *v1.PodSpec, node string) {
	requireNodes(spec, v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{byNodeName(v1.NodeSelectorOpIn, node)}})
}

func keepOff(spec *v1.PodSpec, node string) {
	terms := slices.Clone(needs.NodeTerms(&v1.Pod{Spec: *spec}))
	if len(terms) == 0 {
		terms = make([]v1.NodeSelectorTerm, 1)
	}
	for i := range terms {
		terms[i].MatchFields = append(slices.Clip(terms[i].MatchFields), byNodeName(v1.NodeSelectorOpNotIn, node))
	}
	requireNodes(spec, terms...)
}

// copiesOf names the pods so that no real one is their namesake, nor one that an earlier forecast has placed.
func (f *forecaster) copiesOf(prototype *v1.Pod, prefix string, count int) (pods []*v1.Pod) {
	for i := 1; len(pods) < count; i++ {
		name := types.NamespacedName{Namespace: prototype.Namespace, Name: fmt.Sprintf("%s-#%d", prefix, i)}
		if _, isTaken := f.world.cluster.Pod(name); !isTaken {
			pods = append(pods, f.copyOf(prototype, name.Name))
		}
	}
	return pods
}

// copyOf shares the prototype's spec, and creates the claims of its ephemeral volumes.
func (f *forecaster) copyOf(prototype *v1.Pod, name string) *v1.Pod {
	pod := new(*prototype)
	pod.Name, pod.UID = name, types.UID("planned-"+name)
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := &v1.PersistentVolumeClaim{Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		claim.Namespace, claim.Name = pod.Namespace, ephemeral.VolumeClaimName(pod, v)
		claim.OwnerReferences = []metav1.OwnerReference{{Kind: workload.Pod, Name: pod.Name, UID: pod.UID, Controller: new(true)}}
		f.storage.forget(nameOf(claim)) // That of a namesake goes with it.
		f.claimFor(pod, claim)
	}
	f.noteCreation(pod, prototype)
	return pod
}
