package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// replacementTime is how long after a preemption the victim's replacement may begin to wait, since a StatefulSet or a Job lets the victim end first.
const replacementTime = 10 * time.Minute

// preemption is the scheduler's Event on a victim.
type preemption struct {
	victim string
	at     time.Time
	// These tell of the preemptor, and may be empty. The Events of 1.37 lack its name, and those of old schedulers its UID.
	by   types.NamespacedName
	uid  types.UID
	node string
}

func preemptionOf(e *v1.Event, at time.Time) preemption {
	p := preemption{victim: e.InvolvedObject.Name, at: at}
	if e.Related != nil {
		p.by = types.NamespacedName{Namespace: e.Related.Namespace, Name: e.Related.Name}
	}
	_, _ = fmt.Sscanf(e.Message, "Preempted by pod %s on node %s", &p.uid, &p.node) // Other words leave both empty.
	return p
}

// isSiblingName reports whether a name is one that pod's controller gives its pods. The victim itself is gone, and its Event has only that.
func isSiblingName(pod *v1.Pod, name string) bool {
	const longestPrefix, randomLetters = 58, 5 // The API server cuts a generateName.
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return false
	}
	prefix := owner.Name + "-"
	rest, hasPrefix := strings.CutPrefix(name, prefix[:min(len(prefix), longestPrefix)])
	isNumber := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	if index, suffix, isIndexed := strings.Cut(rest, "-"); isIndexed && owner.Kind == job && isNumber(index) {
		rest = suffix
	}
	if owner.Kind == statefulSet {
		return hasPrefix && isNumber(rest)
	}
	return hasPrefix && len(rest) == randomLetters && !strings.Contains(rest, "-")
}

// notePreempted says by whom the pods were preempted that the group's have taken the place of.
func notePreempted(facts *podFacts, rep *report) {
	var last time.Time
	var victims, preemptors []string
	for _, p := range facts.view.related.preemptions[facts.pod.Namespace] {
		if !isSiblingName(facts.pod, p.victim) || facts.group.Since.Sub(p.at) > replacementTime {
			continue
		}
		victims = append(victims, p.victim)
		preemptors = append(preemptors, facts.view.describePreemptor(p))
		if p.at.After(last) {
			last = p.at
		}
	}
	if len(victims) == 0 {
		return
	}
	slices.Sort(victims)
	slices.Sort(preemptors)
	rep.note(fmt.Sprintf("it lost %s to preemption, last at %s, by %s", units.Count(len(slices.Compact(victims)), "pod"), units.ClockTime(last), listOf(slices.Compact(preemptors))))
}

// describePreemptor looks for a pod that the Event does not name on the victim's node, where it is bound or nominated.
func (view *clusterView) describePreemptor(p preemption) string {
	o, takesRoom := view.cluster.Pod(p.by)
	for _, neighbour := range view.cluster.PodsOn(p.node) {
		if neighbour.HasUID(p.uid) {
			o, takesRoom = neighbour, true
		}
	}
	switch {
	case takesRoom:
		return fmt.Sprintf("%s in %s, of the priority %d", sim.KeyOf(o), o.Namespace, o.Priority)
	case p.by.Name != "":
		return "the pod " + p.by.String()
	case p.uid != "":
		return fmt.Sprintf("the pod with the UID %s, which was not found on %s", p.uid, p.node)
	default:
		return "a pod that the Event does not name"
	}
}
