package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/fit"
)

// trial is a fix in the making, for one pod on one node: some steps, and the pod and the model as they leave
// them. Its methods return a new trial, and change nothing that this one has.
type trial struct {
	cluster *fit.Cluster
	// original is the pod before any step.
	pod, original *v1.Pod
	steps         []step
	change        Change
	// waived are the blockers that some step removes in a way that the model cannot follow.
	waived []fit.Blocker

	// node is the name of the candidate node. origin is that node, or the one that a new node is like.
	node   string
	origin *v1.Node
	// addition is the step that adds the node, if it is a new one, and like is for [Fix.Like].
	addition *step
	like     string
}

func (t trial) isOnNewNode() bool { return t.addition != nil }

func (t trial) check() *fit.Result { return t.cluster.Check(t.pod) }

// at moves the trial to a node of another model, to which it makes its changes again.
func (t trial) at(cluster *fit.Cluster, node string, origin *v1.Node) trial {
	if cluster != t.cluster && len(t.change.Set)+len(t.change.Delete) > 0 {
		cluster = cluster.Clone()
		for _, object := range t.change.Delete {
			cluster.Evict(nameOf(object.(*v1.Pod)))
		}
		for _, object := range t.change.Set {
			cluster.Set(object)
		}
	}
	t.cluster, t.node, t.origin = cluster, node, origin
	return t
}

func (t trial) on(node *v1.Node) trial { return t.at(t.cluster, node.Name, node) }

// runFilters returns the model's answer on the trial's node, less the waived blockers.
func (t trial) runFilters() fit.NodeResult {
	result, _ := t.check().Node(t.node)
	result.Blockers = slices.DeleteFunc(result.Blockers, func(b fit.Blocker) bool { return hasBlocker(t.waived, b) })
	return result
}

// clears reports whether the trial's node is rid of b.
func (t trial) clears(b fit.Blocker) bool { return !hasBlocker(t.runFilters().Blockers, b) }

// hasBlocker does not compare subjects or amounts, since an edit of the pod can move a term or change a request.
func hasBlocker(blockers []fit.Blocker, b fit.Blocker) bool {
	return slices.ContainsFunc(blockers, func(other fit.Blocker) bool {
		return other.Code == b.Code && other.Detail == b.Detail && other.Object == b.Object
	})
}

func (t trial) with(action Action, c cost, text string) trial {
	return t.taking(newStep(action, c, text))
}

func (t trial) taking(steps ...step) trial {
	t.steps = slices.Concat(t.steps, steps)
	return t
}

func (t trial) has(action Action) bool {
	return slices.ContainsFunc(t.steps, func(s step) bool { return s.action == action })
}

// editedTrial is a trial whose pod has been changed, by a step that has yet to be named.
type editedTrial struct{ trial }

func (t trial) editing(edit func(*v1.PodSpec)) editedTrial {
	pod := *t.pod
	pod.Spec = *pod.Spec.DeepCopy()
	edit(&pod.Spec)
	t.pod, t.change.Pod = &pod, &pod
	return editedTrial{t}
}

func (t editedTrial) with(action Action, c cost, text string) trial {
	return t.taking(step{action: action, cost: c, text: text, means: inPod})
}

func (t trial) setting(objects ...runtime.Object) trial {
	t.cluster = t.cluster.Clone()
	for _, object := range objects {
		t.cluster.Set(object)
	}
	t.change.Set = slices.Concat(t.change.Set, objects)
	return t
}

func (t trial) removing(pods ...fit.Occupant) trial {
	t.cluster, t.change.Delete = t.cluster.Clone(), slices.Clip(t.change.Delete)
	for _, o := range pods {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}}
		t.cluster.Evict(o.NamespacedName)
		t.change.Delete = append(t.change.Delete, pod)
	}
	return t
}

func (t trial) waiving(b fit.Blocker) trial {
	t.waived = append(slices.Clip(t.waived), b)
	return t
}

// onOtherKind makes the new node one of a kind that the cluster lacks, which b would not block.
func (t trial) onOtherKind(b fit.Blocker, text string) trial {
	if t.like == "" { // It has had to differ in something else already.
		text = t.addition.text + "; and " + text
	}
	t.addition, t.like = new(newStep(AddNode, costNewKind, text)), ""
	return t.waiving(b)
}

// proposal returns the trial as a fix, given the state of its node.
func (t trial) proposal(state fit.State) proposal {
	p := proposal{steps: slices.Clip(t.steps), change: t.change, origin: t.origin, like: t.like, isTried: state == fit.Fits && len(t.waived) == 0}
	if t.isOnNewNode() {
		p.steps = append(p.steps, *t.addition)
	}
	if slices.ContainsFunc(t.steps, func(s step) bool { return s.means == inPod }) {
		p.podEdits = []podEdit{{t.original, t.pod}}
	}
	return p
}
