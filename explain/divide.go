package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// maxVariants bounds the groups of one workload, state and cause. Further revisions join the last.
const maxVariants = 10

// division is a group that has its pods, and has not been explained yet.
type division struct {
	Group
	oldest  *v1.Pod
	clauses []clause
}

func (d *division) add(pod *v1.Pod) {
	d.Pods = append(d.Pods, pod)
	if since := conditions.Since(pod); d.oldest == nil || since.Before(d.Since) {
		d.Since, d.oldest = since, pod
	}
}

// divide groups pods by workload, state and main cause, and puts apart the revisions
// of a workload that ask for different things.
func divide(pods []*v1.Pod, related *Related) []*division {
	type family struct {
		namespace string
		workload  Workload
		state     conditions.State
		main      Cause
	}
	type revision struct {
		family
		owner, hash string
	}
	type verdict struct {
		state   conditions.State
		message string
	}
	var divisions []*division
	variants, byRevision := map[family][]*division{}, map[revision]*division{}
	parsed := map[verdict][]clause{} // Thousands of pods share a few messages.
	for _, pod := range pods {
		f := family{namespace: pod.Namespace, workload: related.WorkloadOf(pod), state: conditions.StateOf(pod)}
		switch f.state {
		case conditions.None:
			continue
		case conditions.Reset:
			f.state = conditions.Unschedulable
		}
		clauses, ok := parsed[verdict{f.state, message(pod)}]
		if !ok || f.state == conditions.Other { // There the reason counts too.
			clauses = clausesOf(pod)
			parsed[verdict{f.state, message(pod)}] = clauses
		}
		if len(clauses) > 0 {
			f.main = Cause{Code: clauses[0].Code, Detail: clauses[0].Detail}
		}

		r := revision{family: f, hash: workload.Revision(pod.Labels)}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			r.owner = owner.Name
		}
		g := byRevision[r]
		if g == nil {
			if i := slices.IndexFunc(variants[f], func(other *division) bool { return askTheSame(other.Pods[0], pod, f.workload) }); i >= 0 {
				g = variants[f][i]
			} else if len(variants[f]) == maxVariants {
				g = variants[f][maxVariants-1]
			} else {
				g = &division{Group: Group{Namespace: f.namespace, Workload: f.workload, State: f.state}}
				divisions, variants[f] = append(divisions, g), append(variants[f], g)
			}
			byRevision[r] = g
		}
		if g.add(pod); g.oldest == pod {
			g.clauses = clauses
		}
	}
	return divisions
}

// askTheSame reports whether two pods of a workload agree in what decides where they
// may run, other than the node or the claims that each has for itself.
func askTheSame(a, b *v1.Pod, w Workload) bool {
	demands := func(pod *v1.Pod) v1.PodSpec {
		spec := v1.PodSpec{
			Overhead: needs.Requests(pod), NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, SchedulerName: pod.Spec.SchedulerName,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, ResourceClaims: pod.Spec.ResourceClaims, Containers: make([]v1.Container, 1),
		}
		if w.Kind != daemonSet {
			spec.Affinity = pod.Spec.Affinity
		}
		for _, port := range needs.HostPorts(&pod.Spec) {
			spec.Containers[0].Ports = append(spec.Containers[0].Ports, *port)
		}
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil && w.Kind != statefulSet {
				spec.Volumes = append(spec.Volumes, v)
			}
		}
		return spec
	}
	return equality.Semantic.DeepEqual(demands(a), demands(b))
}
