package explain

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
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
		patch, err := patchBetween(before, e.after[i])
		if err != nil {
			return nil, false
		}
		command := kubectl(before.GetNamespace(), "patch", objectArgument(before), "--patch", patch)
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

// kubectl returns a command in a namespace, which may be "". No name from a cluster starts an argument, so none can pass for a flag.
func kubectl(namespace string, args ...string) []string {
	if namespace != "" {
		args = slices.Insert(args, 0, "--namespace="+namespace)
	}
	return slices.Insert(args, 0, "kubectl")
}

func objectArgument(object catalog.Object) string {
	return strings.ToLower(sim.KeyOfObject(object).Kind) + "/" + object.GetName()
}

var errAmbiguousPatch = errors.New("a list has two items with one key")

// patchBetween returns a strategic merge patch. Both objects may be trimmed, since it names only what differs.
func patchBetween(before, after catalog.Object) (string, error) {
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	patch, err := strategicpatch.CreateTwoWayMergePatch(from, to, before)
	if err = errors.Join(fromErr, toErr, err); err != nil {
		return "", err
	}
	patch = theDirectives().ReplaceAll(patch, nil)
	patched, err := strategicpatch.StrategicMergePatch(from, patch, before)
	if err != nil {
		return "", err
	}
	if len(patched) != len(to) { // Items may have changed places, but nothing else may differ.
		return "", errAmbiguousPatch
	}
	return string(patch), nil
}

// theDirectives matches those of a patch that list all items or keys, since a trimmed object may lack some.
// It matches no text within a string, where each quote has a backslash before it.
var theDirectives = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"\$(?:setElementOrder/\w+|retainKeys)":\[(?:[^"\]]|"(?:[^"\\]|\\.)*")*\],`)
})
