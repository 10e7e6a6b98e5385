package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// connect waits for the API server to answer, and returns what the targets mean there.
func (c *waitCommand) connect(ctx context.Context, client *cluster, targets []explainer.Target, namespace string) ([]explainer.Target, error) {
	targets = slices.Clone(targets)
	try := func(ctx context.Context) error {
		err := client.probe(ctx)
		for i := 0; i < len(targets) && err == nil; i++ {
			targets[i], err = c.disambiguate(ctx, client, targets[i], namespace)
		}
		return err
	}
	if c.options.Timeout == await.CheckOnce {
		return targets, try(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.options.Timeout, noAnswerError{c.options.Timeout})
	defer cancel()
	var outage error
	for {
		switch err := try(ctx); {
		case err != nil && outage != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return nil, fmt.Errorf("gave up after %v: %w", c.options.Timeout, outage)
		case !isOutage(err) || ctx.Err() != nil:
			return targets, err
		case outage == nil:
			c.notef("Trying again until the time is up: %v", err)
			fallthrough
		default:
			outage = err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// isOutage tells a server that is down or restarting from, say, a certificate that is wrong.
func isOutage(err error) bool {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return status.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
	}
	_, network := errors.AsType[*net.OpError](err)
	_, silent := errors.AsType[noAnswerError](err)
	return network || silent || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err)
}

// disambiguate decides between the pod NAME in the namespace PREFIX, and the workload PREFIX/NAME. The pod
// comes first. Since a pod may yet be created, it also wins if there may be such a namespace, and is no such workload.
func (c *waitCommand) disambiguate(ctx context.Context, client *cluster, t explainer.Target, namespace string) (explainer.Target, error) {
	if !t.IsAmbiguous() {
		return t, nil
	}
	pod, workload := explainer.Target{Pod: t.Pod}, explainer.Target{Workload: t.Workload}
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, t.Pod.Name).String()}
	switch pods, err := client.CoreV1().Pods(t.Pod.Namespace).List(ctx, byName); {
	case feed.IsDenied(err):
		return workload, nil
	case err != nil:
		return t, fmt.Errorf("list pods: %w", err)
	case len(pods.Items) > 0:
		return pod, nil
	}
	if _, err := client.CoreV1().Namespaces().Get(ctx, t.Pod.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return workload, nil
	}
	statuses, err := await.Workloads(ctx, client, await.WorkloadOptions{Namespace: namespace, Workloads: []explain.Workload{t.Workload}, Timeout: await.CheckOnce})
	switch {
	case len(statuses) > 0:
		return workload, nil
	case isOutage(err):
		return t, err
	default:
		c.notef("Found no %s, so this waits for a pod %s in a namespace %q. To mean only the workload, write %[1]s.", t.Workload, t.Pod.Name, t.Pod.Namespace)
		return pod, nil
	}
}
