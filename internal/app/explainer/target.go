package explainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// Target is what one argument names. PREFIX/NAME may mean a pod in the namespace PREFIX,
// which comes first, and otherwise an object of the kind PREFIX.
type Target struct {
	Pod types.NamespacedName
	// Workload has no kind if the prefix is none of kubectl's.
	Workload explain.Workload
}

// IsAmbiguous reports whether t may be either.
func (t Target) IsAmbiguous() bool { return t.Pod.Name != "" && t.Workload.Kind != "" }

// resolve returns the pods that t names, or else the workload.
func (e Explainer) resolve(ctx context.Context, t Target) ([]*v1.Pod, explain.Workload, error) {
	if t.Pod.Name != "" {
		pods, err := e.podsNamed(ctx, t.Pod)
		_, isNotThere := errors.AsType[source.InputError](err)
		if t.Workload.Kind == "" || (!isNotThere && !apierrors.IsForbidden(err)) {
			return pods, explain.Workload{}, err
		}
	}
	if t.Workload.Kind == "Pod" {
		pods, err := e.podsNamed(ctx, types.NamespacedName{Name: t.Workload.Name})
		return pods, explain.Workload{}, err
	}
	return nil, t.Workload, nil
}

// HasPod reports whether a pod is known to exist.
func (e Explainer) HasPod(ctx context.Context, name types.NamespacedName) bool {
	name.Namespace = cmp.Or(name.Namespace, e.Selection.Namespace)
	pods, _ := e.Source.PodsNamed(ctx, name)
	return len(pods) > 0
}

// podsNamed fails if there is none.
func (e Explainer) podsNamed(ctx context.Context, name types.NamespacedName) ([]*v1.Pod, error) {
	name.Namespace = cmp.Or(name.Namespace, e.Selection.Namespace)
	pods, err := e.Source.PodsNamed(ctx, name)
	if err == nil && len(pods) == 0 {
		err = e.notFound(ctx, "pod", name)
	}
	return pods, err
}

func (e Explainer) notFound(ctx context.Context, kind string, name types.NamespacedName) error {
	advice := cmp.Or(e.Source.DescribeMissingNamespace(ctx, name.Namespace), "check the name and -n")
	return source.BadInput(fmt.Errorf("%s %q not found %s; %s", kind, name.Name, podset.Selection{Namespace: name.Namespace}.Scope(), advice))
}

// belongsTo reports whether pod is one of w's, directly or through a ReplicaSet or a Job.
func belongsTo(pod *v1.Pod, w explain.Workload, related *explain.Related) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (w == explain.Workload{Kind: owner.Kind, Name: owner.Name} || w == explain.WorkloadOf(pod) || w == related.WorkloadOf(pod))
}
