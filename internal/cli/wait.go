package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// waitReport is a released format: fields may be added, but not changed or removed.
type waitReport struct {
	Items     []waitItem     `json:"items"`
	Explained []report.Group `json:"explained,omitempty"`
}

// waitItem is a pod or, if it has a kind, a workload with the pods that hold it up.
type waitItem struct {
	Namespace string      `json:"namespace"`
	Kind      string      `json:"kind,omitempty"`
	Name      string      `json:"name"`
	Stage     await.Stage `json:"stage"`
	Reached   bool        `json:"reached"`
	Reason    string      `json:"reason"`
	Pods      []waitItem  `json:"pods,omitempty"`
}

type waitCommand struct {
	*app
	selection selectionFlags
	format    format
	// stage is the value of --for, which is empty if it was not given.
	stage   string
	options await.Options
	files   []string
}

func (a *app) waitCommand() *cobra.Command {
	c := &waitCommand{app: a}
	cmd := &cobra.Command{
		Use:   "wait [POD... | KIND/NAME... | -f FILE]",
		Short: "Wait for a rollout, a Job or pods, and say what holds them up",
		Example: a.examples(
			"# A rollout, giving up early if its pods cannot be created or placed", "wait deploy/web --fail-unschedulable-after 2m",
			"# All the workloads of some manifests", "wait -f app.yaml",
			"# A Job, until it is complete or has failed", "wait job/migrate",
			"# Two pods, until both are ready", "wait db-0 db-1",
			"# The first of some pods to get a node", "wait -l app=probe --for scheduled --any -o name"),
		ValidArgsFunction: a.completeTargets(fields.Everything(), awaitableKinds()...),
		RunE:              c.run,
	}
	c.selection.bind(cmd)
	c.format.bind(cmd)
	o, flags := &c.options, cmd.Flags()
	flags.StringVar(&c.stage, "for", "", "stage of a pod: judged, scheduled, initialized, started, ready (the default) or succeeded; or condition=Ready")
	completeWith(cmd, "for", "judged", "scheduled", "initialized", "started", "ready", "succeeded", "condition=Ready", "condition=Complete")
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "wait for the workloads in the manifests of this file or folder; - is stdin; repeatable")
	flags.BoolVar(&o.Any, "any", false, "end when one pod is there, and print that one")
	flags.IntVar(&o.Count, "count", 0, "with -l, wait for at least this many pods to exist")
	durationVar(cmd, &o.MinReady, "min-ready", 0, "a pod's readiness must have lasted this long")
	durationVar(cmd, &o.Timeout, "timeout", await.DefaultTimeout, "give up after this long; 0 checks once")
	durationVar(cmd, &o.FailUnschedulableAfter, "fail-unschedulable-after", 0, "give up once a pod has been unschedulable, or a workload's pods refused, this long")
	return cmd
}

// stageCalled takes a stage, or the condition that kubectl wait would be given for it.
func stageCalled(name string) await.Stage {
	switch strings.TrimSuffix(strings.ToLower(name), "=true") {
	case "condition=podscheduled":
		return await.Scheduled
	case "condition=initialized":
		return await.Initialized
	case "condition=ready":
		return await.Ready
	case "condition=complete":
		return await.Succeeded
	default:
		return await.Stage(name)
	}
}

func (c *waitCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	selected, err := c.selection.resolve(c.app)
	if err != nil {
		return err
	}
	c.options.For, c.options.Selector, c.options.SchedulerName = stageCalled(c.stage), selected.Labels, selected.SchedulerName
	if c.options.Timeout == 0 {
		c.options.Timeout = await.CheckOnce
	}
	if len(c.files) > 0 {
		if len(args) > 0 || selected.Labels != nil {
			return badInputf("give either -f, names or -l")
		}
		return c.waitForManifests(ctx, selected)
	}
	switch isKind := len(args) > 0 && !strings.Contains(args[0], "/") && catalog.WorkloadKindCalled(args[0]) != ""; {
	case isKind && len(args) == 1 && catalog.WorkloadKindCalled(args[0]) == "Pod" && selected.Labels != nil: // As in "kubectl wait pod -l".
		args = nil
	case isKind && len(args) > 1:
		c.notef("%q is taken as the name of a pod. If it is a kind, write %[1]s/%s.", args[0], args[1])
	}
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	if (len(targets) > 0) == (selected.Labels != nil) {
		return badInputf("give either names or -l")
	}
	// Flags are checked before the kubeconfig, which gives the default namespace.
	if !slices.ContainsFunc(targets, explainer.Target.IsAmbiguous) {
		if _, err := c.prepare(targets, c.selection.within(&cluster{namespace: metav1.NamespaceDefault}, podset.Selection{}).Namespace); err != nil {
			return err
		}
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	namespace, start := c.selection.within(client, selected).Namespace, time.Now()
	if targets, err = c.connect(ctx, client, targets, namespace); err != nil {
		return waitError(ctx, err)
	}
	c.options.Timeout = timeLeft(c.options.Timeout, start)
	wait, err := c.prepare(targets, namespace)
	if err != nil {
		return err
	}
	return wait(ctx, client)
}

// timeLeft returns what remains of a time-out that began at start.
func timeLeft(timeout time.Duration, start time.Time) time.Duration {
	if timeout == await.CheckOnce {
		return timeout
	}
	return max(timeout-time.Since(start).Truncate(time.Second), time.Millisecond)
}

// prepare checks the flags against the targets, none of which is ambiguous, and returns the wait.
func (c *waitCommand) prepare(targets []explainer.Target, namespace string) (func(context.Context, *cluster) error, error) {
	var pods []types.NamespacedName
	var workloads []explain.Workload
	for _, t := range targets {
		switch t.Workload.Kind {
		case "":
			pods = append(pods, t.Pod)
		case "Pod":
			pods = append(pods, types.NamespacedName{Name: t.Workload.Name})
		default:
			if !slices.Contains(workloads, t.Workload) {
				workloads = append(workloads, t.Workload)
			}
		}
	}
	switch {
	case len(workloads) == 0:
		options, err := c.podOptions(pods, namespace)
		return func(ctx context.Context, client *cluster) error { return c.waitForPods(ctx, client, options) }, err
	case len(pods) == 0:
		options, err := c.workloadOptions(workloads, namespace)
		return func(ctx context.Context, client *cluster) error { return c.waitForWorkloads(ctx, client, options) }, err
	default:
		return nil, badInputf("give either pods or workloads")
	}
}

// waitError gives the error of a wait its exit code.
func waitError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return checkFailed(fmt.Errorf("interrupted: %w", err))
	case errors.Is(err, await.ErrTimeout), errors.Is(err, await.ErrImpossible), errors.Is(err, await.ErrUnschedulable):
		return checkFailed(err)
	case errors.Is(err, await.ErrNotFound):
		return badInputf("%w; check the name and -n", err)
	default:
		return err
	}
}
