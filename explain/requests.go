package explain

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// Requests returns the total that pods ask for, as the scheduler counts it: with
// init containers, sidecars, pod-level resources and overhead. Nil pods are skipped.
func Requests(pods []*v1.Pod) v1.ResourceList {
	var distinct []*v1.Pod
	copies := map[sharedSpec]int64{}
	for _, pod := range pods {
		if pod == nil {
			continue
		}
		key := sharedSpecOf(pod)
		if copies[key]++; copies[key] == 1 {
			distinct = append(distinct, pod)
		}
	}
	total := v1.ResourceList{}
	for _, pod := range distinct {
		for name, amount := range needs.Requests(pod) {
			amount = amount.DeepCopy()
			amount.Mul(copies[sharedSpecOf(pod)]) // On overflow it switches to a wider form.
			sum := total[name]
			sum.Add(amount)
			total[name] = sum
		}
	}
	return total
}

// sharedSpec is equal for pods whose requests are the same memory, as those of a
// workload's trimmed pods are. They then need to be added up only once.
type sharedSpec struct {
	containers, initContainers span
	resources                  *v1.ResourceRequirements
	overheadOf                 *v1.Pod // Maps do not compare, so a pod with overhead shares nothing.
}

type span struct {
	first  *v1.Container
	length int
}

func sharedSpecOf(pod *v1.Pod) sharedSpec {
	key := sharedSpec{containers: spanOf(pod.Spec.Containers), initContainers: spanOf(pod.Spec.InitContainers), resources: pod.Spec.Resources}
	if len(pod.Spec.Overhead) > 0 {
		key.overheadOf = pod
	}
	return key
}

func spanOf(containers []v1.Container) span {
	if len(containers) == 0 {
		return span{}
	}
	return span{&containers[0], len(containers)}
}
