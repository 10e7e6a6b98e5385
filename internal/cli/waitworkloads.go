package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// diagnosisTimeout bounds the search for the root cause, which comes after the wait's own deadline.
const diagnosisTimeout = 30 * time.Second

func awaitableKinds() []string { return []string{"Deployment", "StatefulSet", "DaemonSet", "Job"} }

// goalOf returns the stage that the pods of a workload are to reach.
func goalOf(w explain.Workload) await.Stage {
	if w.Kind == "Job" {
		return await.Succeeded
	}
	return await.Ready
}

func (c *waitCommand) workloadOptions(workloads []explain.Workload, namespace string) (await.WorkloadOptions, error) {
	o := c.options
	options := await.WorkloadOptions{Namespace: namespace, Workloads: workloads, Timeout: o.Timeout, FailUnschedulableAfter: o.FailUnschedulableAfter}
	switch {
	case namespace == "":
		return options, badInputf("a workload is in one namespace: give -n, and not -A")
	case o.Any || o.Count != 0 || o.MinReady != 0 || o.SchedulerName != "":
		return options, badInputf("--any, --count, --min-ready and --scheduler-name go with pods, not with workloads")
	case o.For != "" && slices.ContainsFunc(workloads, func(w explain.Workload) bool { return o.For != goalOf(w) }):
		return options, badInputf("leave out --for %s: a wait for a workload ends when it has rolled out or, for a Job, when it is complete", c.stage)
	}
	return options, options.Validate()
}

// awaitWorkloads tells the user of each change.
func (c *waitCommand) awaitWorkloads(ctx context.Context, client *cluster, options await.WorkloadOptions) ([]await.WorkloadStatus, error) {
	defer c.showProgress("reading workloads")()
	told := make([]await.WorkloadStatus, len(options.Workloads))
	options.OnChange = func(statuses []await.WorkloadStatus) {
		var left []string
		for i, s := range statuses {
			if s.Reached != told[i].Reached || s.Reason != told[i].Reason {
				c.note(s.Workload.String() + ": " + cmp.Or(s.Reason, "done"))
			}
			if c.narrate(told[i].Pods, s.Pods); !s.Reached {
				left = append(left, s.Workload.String())
			}
		}
		told = statuses
		c.progress.set("waiting for " + strings.Join(left, ", "))
	}
	return await.Workloads(ctx, client, options)
}

// waitForWorkloads takes one wait for each namespace. They go in turn, within one time-out, until one fails.
func (c *waitCommand) waitForWorkloads(ctx context.Context, client *cluster, waits ...await.WorkloadOptions) (err error) {
	var all, statuses []await.WorkloadStatus
	var options await.WorkloadOptions
	for start := time.Now(); len(waits) > 0 && err == nil; waits = waits[1:] {
		options = waits[0]
		options.Timeout = timeLeft(options.Timeout, start)
		statuses, err = c.awaitWorkloads(ctx, client, options)
		all = append(all, statuses...)
	}
	if err = waitError(ctx, err); err != nil && exitCode(err) != exitCheckFailed {
		return err
	}

	var groups []explain.Group
	var view explanationView
	// A check that is made in a loop must stay cheap, so "not yet" is not looked into.
	if isNotYet := options.Timeout == await.CheckOnce && errors.Is(err, await.ErrTimeout); err != nil && ctx.Err() == nil && !isNotYet {
		groups, view = c.diagnose(ctx, client, options.Namespace, statuses)
	}
	for _, g := range groups {
		c.notef("Root cause for %s: %s: %s. %s", g.Workload, g.RootCause, g.RootCause.Text, g.NextStep)
	}
	return cmp.Or(err, workloadsOutput(all, view, report.NewGroups(groups)).print(c.stdout, c.format))
}

// diagnose explains the pods that wait for a node, and those that are refused. If it cannot, it says so.
func (c *waitCommand) diagnose(ctx context.Context, client *cluster, namespace string, statuses []await.WorkloadStatus) ([]explain.Group, explanationView) {
	ctx, cancel := context.WithTimeoutCause(ctx, diagnosisTimeout, noAnswerError{diagnosisTimeout})
	defer cancel()
	s := explainer.Subject{IsNamed: true}
	for _, status := range statuses {
		if status.Refused {
			s.Workloads = append(s.Workloads, status.Workload)
		}
		for _, pod := range status.Pods {
			if pod.Pod.Spec.NodeName == "" {
				s.Pods = append(s.Pods, pod.Pod)
			}
		}
	}
	if len(s.Pods)+len(s.Workloads) == 0 {
		return nil, explanationView{}
	}
	defer c.showProgress("Looking for the root cause")()
	src := source.FromCluster(client, c.sourceOptions(sourceNeeds{kinds: explainer.Kinds()}))
	answer, err := c.newExplainer(src, podset.Selection{Namespace: namespace}, c.explainOptions(time.Time{})).Explain(ctx, s)
	if err != nil {
		c.notef("The root cause is not known: %v", err)
	}
	return answer.Groups, explanationView{nodesKnown: answer.NodesKnown, allGroups: true, now: answer.Now}
}

func workloadsOutput(statuses []await.WorkloadStatus, view explanationView, explained []report.Group) output {
	var o output
	var items []waitItem
	var pods []await.Status
	for _, s := range statuses {
		item := waitItem{Namespace: s.Namespace, Kind: s.Workload.Kind, Name: s.Workload.Name, Reached: s.Reached, Reason: s.Reason, Pods: podItems(s.Pods)}
		if s.Reached {
			item.Stage = goalOf(s.Workload)
		}
		items, pods, o.names = append(items, item), append(pods, s.Pods...), append(o.names, s.Workload.String())
	}
	o.data = listed(waitReport{Items: []waitItem{}, Explained: explained}, items)
	o.text = func(w io.Writer, wide bool) {
		t := newTable(w, true, true, 0)
		t.row("WORKLOAD", "REACHED", "REASON")
		for _, s := range statuses {
			t.row(s.Workload.String(), strconv.FormatBool(s.Reached), s.Reason)
		}
		t.flush()
		if len(pods) > 0 {
			_, _ = fmt.Fprintln(w)
			tabulatePods(newTable(w, false, wide, 1), pods)
		}
		if len(explained) > 0 {
			_, _ = fmt.Fprintln(w)
			view.write(w, explained, wide)
		}
	}
	return o
}
