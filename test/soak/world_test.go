package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	podCount  = 300
	nodeCount = 4
)

// world replaces pods by namesakes, and nodes by new ones. Half of the pods fit
// on a node, and they arrive faster than room for them does.
type world struct {
	client kubernetes.Interface
	moving sync.Mutex
	nodes  int
}

func (w *world) populate(ctx context.Context, random *rand.Rand) error {
	for i := range podCount {
		if err := w.replacePod(ctx, i, random); err != nil {
			return err
		}
	}
	return nil
}

// churn ignores errors, since the API server is down at times.
func (w *world) churn(ctx context.Context, random *rand.Rand) {
	for pause(ctx, 80*time.Millisecond) {
		w.moving.Lock()
		if random.IntN(15) == 0 {
			_ = w.replaceNode(ctx)
		} else {
			_ = w.replacePod(ctx, random.IntN(podCount), random)
		}
		w.moving.Unlock()
	}
}

func (w *world) freeze() (thaw func()) {
	w.moving.Lock()
	return w.moving.Unlock
}

func (w *world) replacePod(ctx context.Context, i int, random *rand.Rand) error {
	pods := w.client.CoreV1().Pods(namespace)
	pod := podtest.Pod(fmt.Sprint("pod-", i), podtest.In(namespace), podtest.CPU([]string{"1", "64"}[random.IntN(2)]),
		podtest.Label("app", fmt.Sprint("app-", random.IntN(20))))
	pod.UID, pod.ResourceVersion, pod.Annotations = "", "", map[string]string{"example.com/other": "kept"}
	_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (w *world) replaceNode(ctx context.Context) error {
	nodes := w.client.CoreV1().Nodes()
	// A node that was left behind would add room, and fewer pods would have to wait.
	if err := nodes.Delete(ctx, fmt.Sprint("node-", w.nodes+1-nodeCount), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	w.nodes++
	_, err := nodes.Create(ctx, podtest.Node(fmt.Sprint("node-", w.nodes), "4", time.Now()), metav1.CreateOptions{})
	return err
}
