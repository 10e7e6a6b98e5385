package sim

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// KnowsReplacement reports whether it is known what becomes of a pod that is preempted: it has no controller, or that was read.
func (w *World) KnowsReplacement(victim fit.Occupant) bool {
	return victim.OwnerKind == "" || w.Stored(KeyOf(victim)) != nil
}

// Replacement is a [pack.Replacer]. The pod comes from today's template, and takes over the victim's share of any quota.
func (w *World) Replacement(victim fit.Occupant, cluster *fit.Cluster) *v1.Pod {
	key := KeyOf(victim)
	stored := w.Stored(key)
	if stored == nil {
		return nil
	}
	prototype := newPod(key, stored, workload.Revision(victim.Labels))
	if err := w.server().AdmitPod(prototype); err != nil && !errors.Is(err, admission.ErrUnknown) {
		return nil
	}
	keepInjectedRequests(prototype, victim.Requests())
	prototype.Spec.Priority = cmp.Or(prototype.Spec.Priority, &victim.Priority)

	f := &forecaster{world: w, server: w.server(), creations: map[*v1.Pod]creation{}}
	f.storage = newStorage(cluster, f.notef)
	switch set := stored.(type) {
	case *appsv1.StatefulSet:
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(victim.Name, set.Name+"-")); err == nil {
			return f.memberOf(set, prototype, ordinal)
		}
	case *appsv1.DaemonSet:
		pinTo(&prototype.Spec, victim.Node)
	}
	return f.copyOf(prototype, victim.Name+"-#again")
}

// keepInjectedRequests has a pod ask for no less than an earlier one did, since a webhook may have added a sidecar to that.
func keepInjectedRequests(pod *v1.Pod, earlier v1.ResourceList) {
	stated, overhead := needs.Requests(pod), v1.ResourceList{}
	maps.Copy(overhead, pod.Spec.Overhead)
	for name, amount := range earlier {
		if more := units.Minus(amount, stated[name]); name != v1.ResourcePods && more.Sign() > 0 {
			overhead[name] = units.Plus(overhead[name], more)
		}
	}
	pod.Spec.Overhead = overhead
}
