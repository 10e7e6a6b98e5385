package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
)

// waitForManifests waits for the workloads in the files of -f, or if they have none, for their pods.
func (c *waitCommand) waitForManifests(ctx context.Context, selected podset.Selection) error {
	workloads, pods, err := c.readManifests(ctx)
	if err != nil {
		return err
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	namespace, start := cmp.Or(c.selection.within(client, selected).Namespace, client.namespace), time.Now()
	if _, err := c.connect(ctx, client, nil, namespace); err != nil {
		return waitError(ctx, err)
	}
	c.options.Timeout = timeLeft(c.options.Timeout, start)
	if len(workloads) == 0 {
		options, err := c.podOptions(pods, namespace)
		if err != nil {
			return err
		}
		return c.waitForPods(ctx, client, options)
	}
	if len(pods) > 0 {
		c.notef("This waits for the workloads, and not for the %s beside them.", units.Count(len(pods), "Pod"))
	}

	byNamespace := map[string][]explain.Workload{}
	for _, key := range workloads {
		in, w := cmp.Or(key.Namespace, namespace), explain.Workload{Kind: key.Kind, Name: key.Name}
		if !slices.Contains(byNamespace[in], w) {
			byNamespace[in] = append(byNamespace[in], w)
		}
	}
	var waits []await.WorkloadOptions
	for _, in := range slices.Sorted(maps.Keys(byNamespace)) {
		options, err := c.workloadOptions(byNamespace[in], in)
		if err != nil {
			return err
		}
		waits = append(waits, options)
	}
	return c.waitForWorkloads(ctx, client, waits...)
}

// readManifests returns what can be waited for. Each has a namespace only if its manifest names one.
func (c *waitCommand) readManifests(ctx context.Context) (workloads []workload.Key, pods []types.NamespacedName, err error) {
	var skipped []string
	err = manifest.Read(ctx, dump.Files{Paths: c.files, Stdin: c.stdin}, c.note, func(object runtime.Object) error {
		if workload.Template(object) == nil {
			return nil
		}
		switch key := sim.KeyOfObject(object.(catalog.Object)); {
		case key.Name == "":
			skipped = append(skipped, "a "+key.Kind+" with no name")
		case key.Kind == workload.Pod:
			pods = append(pods, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		case slices.Contains(awaitableKinds(), key.Kind):
			workloads = append(workloads, key)
		default:
			skipped = append(skipped, key.String())
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, nil, err
	case len(workloads)+len(pods) == 0:
		return nil, nil, badInputf("the manifests have no named Pod, Deployment, StatefulSet, DaemonSet or Job to wait for")
	case len(skipped) > 0:
		c.notef("This does not wait for %s.", units.List(skipped))
	}
	return workloads, pods, nil
}
