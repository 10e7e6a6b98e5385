package reset_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/fake"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var errLostReply = errors.New("connection reset by peer")

// request is a get or a patch of one pod.
type request struct {
	ctx  context.Context
	name string
	// patch is nil for a get.
	patch *v1.Pod
	serve func() (*v1.Pod, error)
}

func (r request) sets(status v1.ConditionStatus) bool {
	return r.patch != nil && len(r.patch.Status.Conditions) > 0 && r.patch.Status.Conditions[0].Status == status
}

func (r request) isReset() bool { return r.sets(v1.ConditionUnknown) }

func (r request) isRestore() bool { return r.sets(v1.ConditionFalse) }

func (r request) hang() (*v1.Pod, error) {
	<-r.ctx.Done()
	return nil, r.ctx.Err()
}

// faultyServer adds to a fake clientset what tests of faults need: versions, the
// guard, the limit on annotations, admission, and requests that can hang.
type faultyServer struct {
	*fake.Clientset
	// fault handles each request, and may serve it. admit changes a patched pod.
	// Both are set before the first request.
	fault func(request) (*v1.Pod, error)
	admit pt.Option

	mu sync.Mutex
	// stored is every version that a patch has made.
	stored []*v1.Pod
}

type (
	faultyCore struct {
		corev1.CoreV1Interface
		server *faultyServer
	}
	faultyPods struct {
		corev1.PodInterface
		server *faultyServer
	}
)

func (s *faultyServer) CoreV1() corev1.CoreV1Interface { return faultyCore{s.Clientset.CoreV1(), s} }

func (c faultyCore) Pods(namespace string) corev1.PodInterface {
	return faultyPods{c.CoreV1Interface.Pods(namespace), c.server}
}

func (p faultyPods) Get(ctx context.Context, name string, options metav1.GetOptions) (*v1.Pod, error) {
	return p.server.fault(request{ctx, name, nil, func() (*v1.Pod, error) { return p.PodInterface.Get(ctx, name, options) }})
}

func (p faultyPods) Patch(ctx context.Context, name string, _ types.PatchType, body []byte, _ metav1.PatchOptions, _ ...string) (*v1.Pod, error) {
	var patch v1.Pod
	if err := json.Unmarshal(body, &patch); err != nil {
		return nil, err
	}
	return p.server.fault(request{ctx, name, &patch, func() (*v1.Pod, error) { return p.server.apply(name, patch.ResourceVersion, body) }})
}

func (s *faultyServer) apply(name, guard string, patch []byte) (*v1.Pod, error) {
	return s.update(name, func(old *v1.Pod) (*v1.Pod, error) {
		if guard != old.ResourceVersion {
			return nil, apierrors.NewConflict(v1.Resource("pods"), name, errors.New("the object has been modified"))
		}
		before, err1 := json.Marshal(old)
		after, err2 := strategicpatch.StrategicMergePatch(before, patch, old)
		pod := &v1.Pod{}
		if err := errors.Join(err1, err2, json.Unmarshal(after, pod)); err != nil {
			return nil, err
		}
		if s.admit != nil {
			s.admit(pod)
		}
		if problems := apivalidation.ValidateAnnotations(pod.Annotations, field.NewPath("metadata", "annotations")); len(problems) > 0 {
			return nil, apierrors.NewInvalid(v1.SchemeGroupVersion.WithKind("Pod").GroupKind(), name, problems)
		}
		s.stored = append(s.stored, pod)
		return pod, nil
	})
}

// update stores the next version of a pod.
func (s *faultyServer) update(name string, change func(*v1.Pod) (*v1.Pod, error)) (*v1.Pod, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resource := v1.SchemeGroupVersion.WithResource("pods")
	old, err := s.Tracker().Get(resource, "default", name)
	if err != nil {
		return nil, err
	}
	pod, err := change(old.(*v1.Pod))
	if err != nil {
		return nil, err
	}
	version, _ := strconv.Atoi(pod.ResourceVersion)
	pod.ResourceVersion = strconv.Itoa(version + 1)
	return pod, s.Tracker().Update(resource, pod, pod.Namespace)
}

func (s *faultyServer) writes() []*v1.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]*v1.Pod{}, s.stored...)
}
