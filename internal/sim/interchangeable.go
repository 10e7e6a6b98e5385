package sim

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// playInterchangeable is for a Pod, a ReplicaSet, a Job, one run of a CronJob, and any workload whose
// template is not known. None replaces a pod that it has, and the last makes no new ones.
func (f *forecaster) playInterchangeable(s *subject) {
	if s.object != s.stored && len(s.running) > 0 {
		f.notef("%s exists, so a change to its pods' spec is not planned for.", s.Key)
	}
	s.kept = min(len(s.running), s.wanted)
	f.remove(s, s.running[s.kept:])
	q := &sequence{subject: s, pods: slices.Clone(s.waiting[:min(len(s.waiting), s.wanted-s.kept)])}
	missing := s.wanted - s.kept - len(q.pods)
	switch {
	case s.object == nil:
		f.replaceWaiting(q.pods)
		s.isInDoubt = (missing > 0 && s.Kind != workload.Pod) || s.hasSeveralRevisions()
	case s.Kind == workload.Pod && missing > 0:
		q.pods = append(q.pods, f.copyOf(f.prototype(s), s.Name))
	default:
		q.pods = append(q.pods, f.newReplicas(s, s.Name+"-"+strings.ToLower(s.Kind), missing)...)
	}
	f.sequences = append(f.sequences, q)
}

func (f *forecaster) replaceWaiting(pods []*v1.Pod) {
	replacements := map[types.NamespacedName]*v1.Pod{}
	for _, pod := range f.change.Replaced {
		replacements[nameOf(pod)] = pod
	}
	for i, pod := range pods {
		pods[i] = cmp.Or(replacements[nameOf(pod)], pod)
	}
}

func (s *subject) hasSeveralRevisions() bool {
	return slices.ContainsFunc(s.running, func(o fit.Occupant) bool { return workload.Revision(o.Labels) != s.latest.hash }) ||
		slices.ContainsFunc(s.waiting, func(pod *v1.Pod) bool { return workload.Revision(pod.Labels) != s.latest.hash })
}
