package explain

import (
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// edits is some stored objects, each with a changed copy.
type edits struct{ before, after []catalog.Object }

// edited returns the copy of an object that is to be changed.
func edited[T catalog.Object](e *edits, stored T) T {
	i := slices.Index(e.before, catalog.Object(stored))
	if i < 0 {
		i = len(e.before)
		e.before = append(e.before, stored)
		e.after = append(e.after, stored.DeepCopyObject().(T))
	}
	return e.after[i].(T)
}

// changed returns the copies that differ from their objects.
func (e *edits) changed() (objects []catalog.Object) {
	for i, after := range e.after {
		if differ(e.before[i], after) {
			objects = append(objects, after)
		}
	}
	return objects
}

// commands returns a "kubectl patch" for each change. Unless workloadsFirst is set, those to workloads come last,
// so that their new pods get the changed policies. It returns false if some change cannot be written as one.
func (e *edits) commands(workloadsFirst bool) (commands [][]string, ok bool) {
	var ofWorkloads [][]string
	for i, before := range e.before {
		if !differ(before, e.after[i]) {
			continue
		}
		command, err := kubectl.Patch(before, e.after[i])
		if err != nil {
			return nil, false
		}
		if workload.Template(before) != nil {
			ofWorkloads = append(ofWorkloads, command)
		} else {
			commands = append(commands, command)
		}
	}
	if workloadsFirst {
		return append(ofWorkloads, commands...), true
	}
	return append(commands, ofWorkloads...), true
}
