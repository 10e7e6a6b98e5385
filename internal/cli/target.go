package cli

import (
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

func parseTargets(args []string) ([]explainer.Target, error) {
	var targets []explainer.Target
	for _, arg := range args {
		prefix, name, hasPrefix := strings.Cut(arg, "/")
		var t explainer.Target
		if kind := catalog.WorkloadKindCalled(prefix); hasPrefix && kind != "" {
			t.Workload = explain.Workload{Kind: kind, Name: name}
			if strings.Contains(prefix, ".") || prefix != strings.ToLower(prefix) { // No namespace has such a name.
				arg = name
			}
		}
		names, err := podNames([]string{arg})
		if err != nil {
			return nil, badInputf("%q is not the name of a pod or a workload: use NAME, NAMESPACE/NAME or KIND/NAME, such as deploy/web", arg)
		}
		if t.Workload.Kind == "" || names[0].Namespace != "" {
			t.Pod = names[0]
		}
		if !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// targetsOfKind reads arguments as "KIND NAME...", if they can be.
func targetsOfKind(args []string) (targets []explainer.Target, ok bool) {
	if len(args) < 2 || catalog.WorkloadKindCalled(args[0]) == "" || slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		return nil, false
	}
	for _, name := range args[1:] {
		targets = append(targets, explainer.Target{Workload: explain.Workload{Kind: catalog.WorkloadKindCalled(args[0]), Name: name}})
	}
	return targets, true
}
