package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// target is one argument of explain or wait. PREFIX/NAME may mean a pod in the namespace PREFIX,
// which comes first, and otherwise an object of the kind PREFIX.
type target struct {
	pod types.NamespacedName
	// workload has no kind if the prefix is none of kubectl's.
	workload explain.Workload
}

func (t target) isAmbiguous() bool { return t.pod.Name != "" && t.workload.Kind != "" }

func parseTargets(args []string) ([]target, error) {
	var targets []target
	for _, arg := range args {
		prefix, name, hasPrefix := strings.Cut(arg, "/")
		var t target
		if kind := kindCalled(prefix); hasPrefix && kind != "" {
			t.workload = explain.Workload{Kind: kind, Name: name}
			if strings.Contains(prefix, ".") || prefix != strings.ToLower(prefix) { // No namespace has such a name.
				arg = name
			}
		}
		names, err := podNames([]string{arg})
		if err != nil {
			return nil, badInputf("%q is not the name of a pod or a workload: use NAME, NAMESPACE/NAME or KIND/NAME, such as deploy/web", arg)
		}
		if t.workload.Kind == "" || names[0].Namespace != "" {
			t.pod = names[0]
		}
		if !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// kindCalled takes a kind's name as kubectl does: short or long, singular or plural, with or without its group.
func kindCalled(name string) string {
	resource, group, _ := strings.Cut(strings.ToLower(name), ".")
	for _, kind := range []struct{ name, short, group string }{
		{"Pod", "po", ""}, {"Deployment", "deploy", "apps"}, {"StatefulSet", "sts", "apps"}, {"DaemonSet", "ds", "apps"},
		{"ReplicaSet", "rs", "apps"}, {"Job", "job", "batch"}, {"CronJob", "cj", "batch"},
	} {
		isCalled := resource == kind.short || strings.TrimSuffix(resource, "s") == strings.ToLower(kind.name)
		if isCalled && (group == "" || strings.TrimPrefix(group, "v1.") == kind.group) {
			return kind.name
		}
	}
	return ""
}

// resolve returns the pods that t names, or else the workload.
func (s *source) resolve(ctx context.Context, t target) ([]*v1.Pod, explain.Workload, error) {
	if t.pod.Name != "" {
		pods, err := s.named(ctx, t.pod)
		if err == nil || t.workload.Kind == "" || (exitCode(err) != exitBadInput && !apierrors.IsForbidden(err)) {
			return pods, explain.Workload{}, err
		}
	}
	if t.workload.Kind == "Pod" {
		pods, err := s.named(ctx, types.NamespacedName{Name: t.workload.Name})
		return pods, explain.Workload{}, err
	}
	return nil, t.workload, nil
}

// belongsTo reports whether pod is one of w's, directly or through a ReplicaSet or a Job.
func belongsTo(pod *v1.Pod, w explain.Workload, related *explain.Related) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (w == explain.Workload{Kind: owner.Kind, Name: owner.Name} || w == explain.WorkloadOf(pod) || w == related.WorkloadOf(pod))
}

// checkExists fails if w is known not to exist. It reports whether it is known to.
func (s *source) checkExists(ctx context.Context, w explain.Workload) (known bool, err error) {
	var missing bool
	switch namespace := s.selection.Namespace; {
	case s.dump != nil:
		namespaces, hasKind := s.dump.NamespacesOf(w)
		known = len(namespaces) > 0 && (namespace == "" || slices.Contains(namespaces, namespace))
		missing = hasKind && !known
	case namespace != "":
		err := s.cluster.get(w.Kind).Namespace(namespace).Name(w.Name).Do(ctx).Error()
		known, missing = err == nil, apierrors.IsNotFound(err)
	}
	if missing {
		return false, s.notFound(ctx, strings.ToLower(w.Kind), w.Name, s.selection)
	}
	return known, nil
}

func (s *source) notFound(ctx context.Context, kind, name string, scope podset.Selection) error {
	return badInputf("%s %q not found %s; %s", kind, name, describeScope(scope), cmp.Or(s.describeMissingNamespace(ctx, scope.Namespace), "check the name and -n"))
}

// describeMissingNamespace returns "" for a namespace that exists, or may.
func (s *source) describeMissingNamespace(ctx context.Context, name string) string {
	switch {
	case name == "":
	case s.dump != nil && !s.dump.HasNamespace(name):
		return fmt.Sprintf("the namespace %q does not exist in the input", name)
	case s.dump == nil:
		if _, err := s.cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Sprintf("the namespace %q does not exist", name)
		}
	}
	return ""
}
