package needs

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// AddedByScheduler names a rule that a verdict tells of, and that comes from the scheduler's
// profile and not from the pod. No object has such a rule. It returns "" if there is none.
func AddedByScheduler(pod *v1.Pod, verdict string) string {
	switch {
	case strings.Contains(verdict, "scheduler-enforced node affinity"):
		return "the addedAffinity of the scheduler's profile"
	case strings.Contains(verdict, "pod topology spread constraints") && len(HardSpreads(&pod.Spec)) == 0:
		return "the default spread constraints of the scheduler's profile"
	default:
		return ""
	}
}

// AnswerTime is how long a working scheduler may take to get to a new pod.
const AnswerTime = 10 * time.Second
