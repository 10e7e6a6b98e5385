// Package kubectl writes the commands of fixes, as lists of arguments. It runs none.
package kubectl

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// Command returns one in a namespace, which may be "". No name from a cluster starts an argument, so none can pass for a flag.
func Command(namespace string, args ...string) []string {
	if namespace != "" {
		args = slices.Insert(args, 0, "--namespace="+namespace)
	}
	return slices.Insert(args, 0, "kubectl")
}

// Cluster says which cluster commands are for. Either field may be empty.
type Cluster struct{ Kubeconfig, Context string }

// Direct returns a copy of a command that names the cluster.
func (c Cluster) Direct(command []string) []string {
	var flags []string
	if c.Kubeconfig != "" {
		flags = append(flags, "--kubeconfig="+c.Kubeconfig)
	}
	if c.Context != "" {
		flags = append(flags, "--context="+c.Context)
	}
	return slices.Concat(command[:1], flags, command[1:])
}

// Patch returns the command that changes an object. It fails if no patch can say that.
func Patch(before, after catalog.Object) ([]string, error) {
	patch, err := patchBetween(withoutSelector(before), withoutSelector(after))
	if err != nil {
		return nil, err
	}
	entry, _ := catalog.Of(before)
	return Command(before.GetNamespace(), "patch", strings.ToLower(entry.Name())+"/"+before.GetName(), "--patch", patch), nil
}

// withoutSelector is for a PodDisruptionBudget, whose selector no fix changes, and a patch would always repeat.
func withoutSelector(object catalog.Object) catalog.Object {
	if pdb, isBudget := object.(*policyv1.PodDisruptionBudget); isBudget {
		bare := *pdb
		bare.Spec.Selector = nil
		return &bare
	}
	return object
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
