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
	// by may be empty.
	by types.NamespacedName
	at time.Time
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
		preemptors = append(preemptors, facts.view.describePreemptor(p.by))
		if p.at.After(last) {
			last = p.at
		}
	}
	if len(victims) == 0 {
		return
	}
	slices.Sort(victims)
	slices.Sort(preemptors)
	rep.note(fmt.Sprintf("it lost %s to preemption, last at %s, by %s", units.Count(len(slices.Compact(victims)), "pod"), clockTime(last), listOf(slices.Compact(preemptors))))
}

func (view *clusterView) describePreemptor(name types.NamespacedName) string {
	switch o, takesRoom := view.cluster.Pod(name); {
	case takesRoom:
		return fmt.Sprintf("%s in %s, of the priority %d", sim.KeyOf(o), o.Namespace, o.Priority)
	case name.Name == "":
		return "a pod that the Event does not name"
	default:
		return "the pod " + name.String()
	}
}
