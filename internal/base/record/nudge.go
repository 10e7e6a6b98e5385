package record

import v1 "k8s.io/api/core/v1"

// NudgeNode is the node that a nudge nominates. No node has this name, since the
// domain .invalid is reserved. Every later release must clear it too.
const NudgeNode = "nudge.unschedwatch.invalid"

// IsNudged reports whether pod's nominated node is ours, and so no real one.
func IsNudged(pod *v1.Pod) bool { return pod.Status.NominatedNodeName == NudgeNode }
