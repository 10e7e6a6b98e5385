package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/internal/units"
)

// waitReport is a released format: fields may be added, but not changed or removed.
type waitReport struct {
	Items []waitItem `json:"items"`
}

type waitItem struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Stage     await.Stage `json:"stage"`
	Reached   bool        `json:"reached"`
	Reason    string      `json:"reason"`
}

type waitCommand struct {
	*app
	selection selectionFlags
	format    format
	options   await.Options
}

func (a *app) waitCommand() *cobra.Command {
	c := &waitCommand{app: a}
	cmd := &cobra.Command{
		Use:   "wait [POD...]",
		Short: "Wait until pods reach a stage, and say what holds them up",
		Example: a.examples(
			"# Two pods, until both are ready", "wait db-0 db-1",
			"# Three replicas, giving up early if the scheduler cannot place one", "wait -l app=web --count 3 --fail-unschedulable-after 2m",
			"# The first of some pods to get a node", "wait -l app=probe --for scheduled --any -o name"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.selection.bind(cmd)
	c.format.bind(cmd)
	o, flags := &c.options, cmd.Flags()
	flags.StringVar((*string)(&o.For), "for", string(await.Ready), "stage: judged, scheduled, initialized, started, ready or succeeded")
	completeWith(cmd, "for", "judged", "scheduled", "initialized", "started", "ready", "succeeded")
	flags.BoolVar(&o.Any, "any", false, "end when one pod is there, and print that one")
	flags.IntVar(&o.Count, "count", 0, "with -l, wait for at least this many pods to exist")
	durationVar(cmd, &o.MinReady, "min-ready", 0, "readiness must have lasted this long")
	durationVar(cmd, &o.Timeout, "timeout", await.DefaultTimeout, "give up after this long; 0 checks once")
	durationVar(cmd, &o.FailUnschedulableAfter, "fail-unschedulable-after", 0, "give up once a pod has been unschedulable this long")
	return cmd
}

func (c *waitCommand) run(cmd *cobra.Command, args []string) error {
	ctx, options := cmd.Context(), c.options
	selected, err := c.selection.resolve(c.app)
	if err != nil {
		return err
	}
	names, err := podNames(args)
	if err != nil {
		return err
	}
	if (len(names) > 0) == (selected.Labels != nil) {
		return badInputf("give either pod names or -l")
	}
	// Flags are checked before the kubeconfig, which gives the default namespace.
	options.Selector, options.SchedulerName = selected.Labels, selected.SchedulerName
	for _, name := range names {
		if name.Namespace != names[0].Namespace {
			return badInputf("the named pods must be in one namespace: give it for all of them, or with -n")
		}
		options.Namespace, options.Names = name.Namespace, append(options.Names, name.Name)
	}
	if options.Timeout == 0 {
		options.Timeout = await.CheckOnce
	}
	trial := options
	if !c.selection.allNamespaces {
		trial.Namespace = metav1.NamespaceDefault
	}
	if err := trial.Validate(); err != nil {
		return err
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	options.Namespace = cmp.Or(options.Namespace, c.selection.within(client, selected).Namespace)
	if err := client.probe(ctx); err != nil {
		return err
	}

	ticker := c.startProgress("reading pods")
	options.OnChange = narrate(ticker, options)
	statuses, err := await.Pods(ctx, client, options)
	ticker.end()
	notHeld := errors.Is(err, await.ErrTimeout) || errors.Is(err, await.ErrImpossible) || errors.Is(err, await.ErrUnschedulable) || ctx.Err() != nil
	if err != nil && !notHeld {
		return err
	}
	printErr := waitOutput(statuses, options.Namespace == "").print(c.stdout, c.format)
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted: %w", err)
	}
	if err != nil {
		return checkFailed(err)
	}
	return printErr
}

// narrate returns a hook that notes each pod whose status has changed.
func narrate(ticker *progress, options await.Options) func([]await.Status) {
	told := map[string]string{}
	return func(statuses []await.Status) {
		reached, now := 0, make(map[string]string, len(statuses))
		for _, s := range statuses {
			name, line := s.Namespace+"/"+s.Name, stageName(s.Stage)
			if s.Reached {
				reached++
			} else {
				line += " (" + s.Reason + ")"
			}
			if now[name] = line; told[name] != line {
				ticker.note(name + ": " + line)
			}
		}
		told = now
		ticker.set(fmt.Sprintf("%d of %s %s", reached, units.Count(max(len(statuses), options.Count, 1), "pod"), options.For))
	}
}

func stageName(s await.Stage) string { return cmp.Or(string(s), "waiting") }

func waitOutput(statuses []await.Status, namespaces bool) output[waitReport] {
	o := output[waitReport]{data: waitReport{Items: []waitItem{}}}
	for _, s := range statuses {
		o.data.Items = append(o.data.Items, waitItem{s.Namespace, s.Name, s.Stage, s.Reached, s.Reason})
		o.names = append(o.names, s.Namespace+"/"+s.Name)
	}
	o.text = func(w io.Writer, wide bool) {
		t := newTable(w, namespaces, wide, 1)
		t.row("NAMESPACE", "NAME", "STAGE", "REACHED", "REASON", "NODE")
		for _, s := range statuses {
			node := ""
			if s.Pod != nil {
				node = s.Pod.Spec.NodeName
			}
			t.row(s.Namespace, s.Name, stageName(s.Stage), strconv.FormatBool(s.Reached), s.Reason, node)
		}
		t.flush()
	}
	return o
}
