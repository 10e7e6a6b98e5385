package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// passReport is a released format: fields may be added, but not changed or removed.
type passReport struct {
	DryRun bool       `json:"dryRun"`
	Items  []passItem `json:"items"`
}

type passItem struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Outcome   reset.Outcome `json:"outcome"`
	Detail    string        `json:"detail"`
}

type resetCommand struct {
	*app
	source sourceFlags
	policy policyFlags
	writes writeFlags
	format format
	wait   bool
}

func (a *app) resetCommand() *cobra.Command {
	c := &resetCommand{app: a}
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Restore overdue resets and set stale verdicts to Unknown, once",
		Long: `Restore overdue resets, and then set stale verdicts to Unknown, once.

A reset does not requeue a pod. Up to Kubernetes 1.31 the scheduler retries at
once; from 1.32 it can take five and a half minutes. Until then Cluster
Autoscaler ignores the pod, which delays its scale-up. YuniKorn never answers.
Use --wait to have the verdict put back on time, and --nudge to have the
scheduler answer at once where it can.`,
		Example: a.examples(
			"# See what would be reset", "reset -A --dry-run",
			"# From cron: stay until each reset is answered or restored", "reset -A --wait",
			"# Only verdicts that a new node has put in doubt", "reset -A --on-new-nodes --wait"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.source.bind(cmd)
	c.policy.bind(cmd)
	c.writes.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().BoolVar(&c.wait, "wait", false, "stay until every outstanding reset has ended")
	return cmd
}

func (c *resetCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, clk := cmd.Context(), c.source.clock()
	policy, err := c.policy.policy(cmd, clk)
	if err != nil {
		return err
	}
	options, err := c.writes.options(policy, clk)
	if err != nil {
		return err
	}
	needs := sourceNeeds{kinds: policy.kindsNeeded()}
	if !options.DryRun {
		needs.whyNotFiles = "-f needs --dry-run: a file cannot be reset"
	}
	endProgress := c.showProgress("Reading the input")
	src, err := c.source.open(ctx, c.app, needs)
	endProgress()
	if err != nil {
		return err
	}

	if !options.DryRun {
		c.outliveReaders()
	}
	c.showProgress("looking for stale verdicts")
	options.OnResult, options.OnEnd = c.narratePass()
	pass := passOnce
	if c.wait && !options.DryRun {
		pass = c.passAndWait
	}
	results, err := pass(ctx, src, options)
	c.endProgress()
	c.flushStderr()
	if err != nil && len(results) == 0 {
		return err
	}
	if printErr := passOutput(results, options.DryRun, src.selection.Namespace == "").print(c.stdout, c.format); printErr != nil {
		return errors.Join(err, printErr)
	}
	c.noteUnchecked(src, policy.nodes)
	c.summarize(results, src)
	if errors.Is(err, context.Canceled) && !errors.Is(err, reset.ErrWriteFailed) {
		return errors.New("interrupted before the pass was complete; run it again for the skipped pods")
	}
	return err
}

// narratePass returns hooks that keep a count on the line of progress. They also say once why a
// pass that waits is taking longer than its deadline.
func (c *resetCommand) narratePass() (func(reset.Result), func(reset.Ending)) {
	const failuresBeforeNote = 3
	sofar := tally{}
	count := func(outcome reset.Outcome) {
		sofar[outcome]++
		c.progress.set(sofar.String())
	}
	var noted sync.Once
	onResult := func(r reset.Result) {
		count(r.Outcome)
		if c.wait && r.Failures == failuresBeforeNote {
			noted.Do(func() {
				c.note(fmt.Sprintf("Requests for %s/%s keep failing: %s. Trying again until the resets are restored, or until stopped.",
					r.Pod.Namespace, r.Pod.Name, r.Detail))
			})
		}
	}
	onEnd := func(end reset.Ending) {
		if end.Outcome != reset.Restored { // Counted as a result.
			count(end.Outcome)
		}
	}
	return onResult, onEnd
}

func passOnce(ctx context.Context, src *openSource, options reset.Options) ([]reset.Result, error) {
	pods, err := src.WaitingPods(ctx, src.selection)
	if err != nil {
		return nil, err
	}
	if err := src.loadNodes(ctx, options.Nodes, pods); err != nil {
		return nil, err
	}
	return reset.Once(ctx, src.Facts().Client, pods, options)
}

func (c *resetCommand) passAndWait(ctx context.Context, src *openSource, options reset.Options) ([]reset.Result, error) {
	cache, err := lister.New(src.Facts().Client, listerOptions(src.selection))
	if err != nil {
		return nil, err
	}
	// The watch goes on after Ctrl-C, while resets are being restored.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { _ = cache.Run(watching) }) // Its own watch ends with nil.

	syncing := ctx
	if limit := c.cluster.requestTimeout; limit > 0 {
		var cancel context.CancelFunc
		syncing, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("watch pods: %w", noAnswerError{limit}))
		defer cancel()
	}
	if err := cache.WaitForSync(syncing); err != nil {
		return nil, err
	}
	pods, err := cache.ListByState(conditions.States()...)
	if err != nil {
		return nil, err
	}
	if err := src.loadNodes(ctx, options.Nodes, pods); err != nil {
		return nil, err
	}
	loop, err := reset.NewLoop(src.Facts().Client, cache, options)
	if err != nil {
		return nil, err
	}
	return loop.RunOnce(ctx)
}

func (c *resetCommand) summarize(results []reset.Result, src *openSource) {
	total := tally{}
	for _, r := range results {
		total[r.Outcome]++
	}
	switch {
	case len(results) == 0:
		c.notef("Nothing is stale or due for restore %s.", src.selection.Scope())
	case c.writes.dryRun:
		c.notef("Dry run, nothing was written: %s.", total)
	case total[reset.Reset] > 0:
		c.notef("%s. Cluster Autoscaler ignores the %s left Unknown until the scheduler answers (kube-scheduler within 5m30s) or a later pass restores them.",
			total, units.Count(total[reset.Reset], "pod"))
	default:
		c.notef("%s.", total)
	}
}

type tally map[reset.Outcome]int

func (t tally) String() string {
	var parts []string
	for _, o := range []reset.Outcome{reset.Reset, reset.Scheduled, reset.Confirmed, reset.Restored, reset.Gone, reset.Skipped, reset.Failed} {
		if t[o] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t[o], o))
		}
	}
	return strings.Join(parts, ", ")
}

func passOutput(results []reset.Result, dryRun, namespaces bool) (o output) {
	var items []passItem
	for _, r := range results {
		items = append(items, passItem{r.Pod.Namespace, r.Pod.Name, r.Outcome, r.Detail})
		o.names = append(o.names, r.Pod.Namespace+"/"+r.Pod.Name)
	}
	o.data = listed(passReport{DryRun: dryRun, Items: []passItem{}}, items)
	o.text = func(w io.Writer, wide bool) {
		t := newTable(w, namespaces, wide, 1)
		t.row("NAMESPACE", "NAME", "OUTCOME", "DETAIL", "CAUSE")
		parsed := report.NewCauses()
		for _, r := range results {
			outcome := string(r.Outcome)
			if dryRun {
				outcome += " (dry run)"
			}
			t.row(r.Pod.Namespace, r.Pod.Name, outcome, r.Detail, report.MainCause(parsed.Of(r.Pod)))
		}
		t.flush()
	}
	return o
}
