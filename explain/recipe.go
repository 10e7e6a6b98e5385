package explain

import (
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// recipe is how a proposal is carried out, both in the simulator and by its reader.
type recipe struct {
	change   sim.Change
	manual   []string
	commands [][]string
	// isRouted is false if something is to change in the pod, and where that comes from is not known.
	isRouted bool
}

// recipeFor returns a proposal's recipe. To spare work, it is whole either for the reader or for the simulator.
func (t *target) recipeFor(p proposal, forReader bool) recipe {
	r := recipe{isRouted: true}
	all, byCommands := &edits{}, &edits{}
	for _, object := range p.change.Delete {
		if o, takesRoom := t.view.cluster.Pod(nameOf(object.(*v1.Pod))); takesRoom && o.Terminating {
			r.change.Deleted = append(r.change.Deleted, o.NamespacedName)
		}
	}
	r.change.Set = p.change.Set
	for _, s := range p.steps {
		for _, o := range s.moved {
			r.change.Evicted = append(r.change.Evicted, o.NamespacedName)
		}
		if s.edit != nil {
			s.edit(all)
		}
		if s.edit != nil && s.means == byCommand {
			s.edit(byCommands)
		}
		if s.created != nil {
			r.change.Applied = append(r.change.Applied, s.created)
		}
		if s.means == byHand {
			r.manual = append(r.manual, sentence(s.text))
		}
		r.commands = append(r.commands, s.commands...)
	}
	mostReplaced := math.MaxInt
	if forReader { // One pod shows what is to change in all.
		mostReplaced = 1
	}
	r.change.Replaced, r.isRouted = t.editPods(p, all, mostReplaced)
	r.change.Applied = append(r.change.Applied, all.changed()...)
	stale := t.stalePods(p, r.change.Applied)
	for _, pod := range stale {
		r.change.Deleted = append(r.change.Deleted, nameOf(pod))
	}
	if forReader {
		t.instruct(&r, p, byCommands, stale)
	}
	return r
}

// editPods makes a proposal's changes to the pod in the workload's template, and in the policies that
// add to that. Without a template, it returns up to most of the pods that wait, with the changes made.
func (t *target) editPods(p proposal, e *edits, most int) (replaced []*v1.Pod, isRouted bool) {
	if len(p.podEdits) == 0 {
		return nil, true
	}
	routeAll := func(spec *v1.PodSpec) bool {
		return !slices.ContainsFunc(p.podEdits, func(change podEdit) bool { return !t.route(change, e, spec) })
	}
	if t.stored != nil {
		object := edited(e, t.stored)
		isRouted = routeAll(&workload.Template(object).Spec)
		if d, isDeployment := object.(*appsv1.Deployment); isDeployment && differ(d.Spec.Template.Spec, *t.template()) {
			d.Spec.Paused = false
		}
		return nil, isRouted
	}
	for _, pod := range t.waiting() {
		changed := new(*pod)
		changed.Spec = *pod.Spec.DeepCopy()
		if routeAll(&changed.Spec) {
			replaced = append(replaced, changed)
		}
		if len(replaced) == most {
			break
		}
	}
	return replaced, len(replaced) > 0
}

// stalePods returns the pods that wait, that some changed objects would make differently, and that their controller does not replace.
func (t *target) stalePods(p proposal, changed []catalog.Object) []*v1.Pod {
	if t.stored == nil {
		return nil
	}
	changesTemplate := slices.ContainsFunc(changed, func(o catalog.Object) bool {
		return sim.KeyOfObject(o) == t.key && differ(workload.Template(o), workload.Template(t.stored))
	})
	switch {
	case changesTemplate && replacesWaitingPods(t.stored):
		return nil
	case len(p.podEdits) > 0:
		return t.view.world.Waiting(t.key)
	case slices.ContainsFunc(p.steps, func(s step) bool { return s.recreates }):
		return t.view.world.WaitingOfOldRevisions(t.key)
	default:
		return nil
	}
}

func replacesWaitingPods(object catalog.Object) bool {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return true
	case *appsv1.DaemonSet:
		return o.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	default:
		return false
	}
}

// instruct adds the commands that patch objects and delete stale pods, and says how to do by hand what they cannot.
func (t *target) instruct(r *recipe, p proposal, e *edits, stale []*v1.Pod) {
	isPatched := r.isRouted && t.patchPods(p, e, r.change.Replaced)
	// A StatefulSet whose pods are refused would make one from its old template as soon as it might, and never replace that.
	patches, ok := e.commands(t.key.Kind == statefulSet && len(t.view.world.Waiting(t.key)) == 0)
	if len(p.podEdits) > 0 && (!isPatched || !ok) {
		r.manual = append(r.manual, t.describeEditByHand(p, r.isRouted))
	}
	r.commands = append(r.commands, patches...)

	// A pod whose name has a # is one that a plan foresees. Under a preventive fix, one with any other name still runs.
	stale = slices.DeleteFunc(slices.Clone(stale), func(pod *v1.Pod) bool { return t.view.isPreventive || strings.Contains(pod.Name, "#") })
	last := func(order string) {
		if len(patches) > 0 {
			order = "once the commands have run, " + order
		}
		r.manual = append(r.manual, sentence(order))
	}
	switch isEdited := len(p.podEdits) > 0; {
	case t.view.asIfRefused && len(stale) == 0:
	case isEdited && t.named.Kind == cronJob:
		last("delete the Jobs that wait, since they keep the old template, and make up for their runs with kubectl create job --from=cronjob/" + t.named.Name)
	case isEdited && t.key.Kind == job: // Deleting a pod would count as a failure.
		last("create the Job again, since its pods and its template cannot be changed")
	case isEdited && t.key.Kind == podKind && !t.canPatchInPlace(p):
		last("create the pod again, since that cannot be changed")
	case isEdited && t.stored == nil && t.key.Kind != podKind:
		last("delete the pods that wait, if their controller does not replace them")
	case len(stale) > 0:
		command := kubectl.Command(t.key.Namespace, "delete", "--ignore-not-found", "--wait=false") // kubectl may wait for ever on a pod that is made again.
		for _, pod := range stale {
			command = append(command, "pod/"+pod.Name)
		}
		r.commands = append(r.commands, command)
	}
}

// patchPods adds to e what a patch can do of a proposal's changes to the pod. It returns false if that is not all.
func (t *target) patchPods(p proposal, e *edits, replaced []*v1.Pod) bool {
	if len(p.podEdits) == 0 {
		return true
	}
	if t.canPatchInPlace(p) {
		edited(e, t.waiting()[0]).Spec = replaced[0].Spec
		return true
	}
	owner := *t
	if owner.stored = t.view.world.Stored(t.named.in(t.key.Namespace)); owner.stored != nil && !slices.Contains([]string{job, podKind}, t.named.Kind) {
		_, isRouted := owner.editPods(p, e, 1)
		return isRouted
	}
	isAllInPolicies := true
	for _, change := range p.podEdits {
		rest := t.routeToPolicies(change, e)
		isAllInPolicies = isAllInPolicies && !differ(&change.before.Spec, rest)
	}
	return isAllInPolicies
}

// canPatchInPlace reports whether p only adds tolerations to a pod that has no controller, which the API server allows.
func (t *target) canPatchInPlace(p proposal) bool {
	return t.key.Kind == podKind && !slices.ContainsFunc(p.podEdits, func(change podEdit) bool {
		rest := change.after.Spec
		rest.Tolerations = change.before.Spec.Tolerations
		return len(lacking(change.before.Spec.Tolerations, change.after.Spec.Tolerations)) > 0 || differ(rest, change.before.Spec)
	})
}

func (t *target) describeEditByHand(p proposal, isRouted bool) string {
	var orders []string
	for _, s := range p.steps {
		if s.means == inPod {
			orders = append(orders, s.text)
		}
	}
	place := "in the pod template of " + t.named.String()
	switch {
	case !isRouted:
		place = "in the webhook or policy that changes the pods of " + t.named.String()
	case t.key.Kind == podKind:
		place = "in the manifest of " + t.named.String()
	}
	return sentence(place + ", " + strings.Join(orders, "; and "))
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
