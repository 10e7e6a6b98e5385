package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/explainer"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

type explainCommand struct {
	*app
	source                       sourceFlags
	format                       pathFormat[*addressableGroup]
	allNodes, quick, failIfStuck bool
}

func (a *app) explainCommand() *cobra.Command {
	c := &explainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "explain [POD | KIND/NAME]... | KIND NAME...",
		Short: "Say why pods are stuck, by workload, and what to do",
		Example: a.examples(
			"# Everything that waits for a node", "explain -A",
			"# One workload, with the scheduler's own words", "explain -n shop deploy/checkout -o wide",
			"# What keeps a pod off each node", "explain -n shop checkout-7d9c6b5f4-x2k8p --all-nodes",
			"# The commands of each first fix, and exit 3 if anything is stuck", "explain --fail-if-stuck -o jsonpath='{.items[*].fixes[0].commands}'",
			"# From a support bundle, or another saved cluster", "explain -f support-bundle.tar.gz"),
		ValidArgsFunction: a.completeTargets(fields.OneTermEqualSelector("spec.nodeName", ""), append(awaitableKinds(), "ReplicaSet", "CronJob")...),
		RunE:              c.run,
	}
	c.source.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().BoolVar(&c.allNodes, "all-nodes", false, "show every node and what blocks it, and not only the closest")
	cmd.Flags().BoolVar(&c.quick, "quick", false, "read only the waiting pods and the nodes; what needs more is unknown")
	cmd.Flags().BoolVar(&c.failIfStuck, "fail-if-stuck", false, "exit 3 if any pod is stuck, or is refused")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	asKind, isKind := targetsOfKind(args)
	targets, err := parseTargets(args)
	if err != nil && isKind && len(validation.IsDNS1123Subdomain(args[0])) > 0 { // No pod has such a name.
		targets, err = asKind, nil
	}
	if err != nil {
		return err
	}
	if len(targets) > 0 && (c.source.selector != "" || c.source.schedulerName != "") {
		return badInputf("give either names, or -l and --scheduler-name")
	}
	needs := sourceNeeds{kinds: explainer.Kinds(), needsCluster: true, isGate: c.failIfStuck}
	if c.quick {
		needs.kinds = []catalog.Kind{catalog.Nodes}
	}
	for _, t := range targets {
		needs.podNames = append(needs.podNames, t.Pod.Name, t.Workload.Name)
	}
	defer c.showProgress("Reading the input")()
	src, err := c.source.open(ctx, c.app, needs)
	if err != nil {
		return err
	}

	options := c.explainOptions(c.source.now.Time)
	options.AllNodes = c.allNodes
	e := c.newExplainer(src.Source, src.selection, options)
	if isKind && !e.HasPod(ctx, targets[0].Pod) {
		targets = asKind
	}
	subject, err := e.Find(ctx, targets)
	if err != nil {
		return err
	}
	answer, err := e.Explain(ctx, subject)
	if err != nil {
		return err
	}
	if !subject.IsNamed && len(answer.Groups) == 0 {
		c.noteNoPodsWait(ctx, src)
		e.NoteSuspendedJobs(ctx)
	}
	if err := e.NoteIdleWorkloads(ctx, subject, answer); err != nil {
		return err
	}
	c.endProgress()
	view := explanationView{nodesKnown: answer.NodesKnown, allNodes: c.allNodes, allGroups: subject.IsNamed, now: answer.Now}
	if err := view.print(c.stdout, answer.Groups, c.format); err != nil {
		return err
	}
	if stuck := answer.Stuck(); c.failIfStuck && stuck > 0 {
		return checkFailed(fmt.Errorf("found %s stuck", units.Count(stuck, "pod")))
	}
	return nil
}

// explainOptions has the commands of a fix go to the cluster that was named.
func (a *app) explainOptions(now time.Time) explain.Options {
	return explain.Options{Now: now, Kubeconfig: a.cluster.kubeconfig, Context: a.cluster.overrides.CurrentContext}
}

func (a *app) newExplainer(src *source.Source, selection podset.Selection, options explain.Options) explainer.Explainer {
	// The search for fixes leaves much garbage.
	return explainer.Explainer{Source: src, Selection: selection, Options: options, OnFullModel: func() { a.favorMemory(modelGCPercent) }}
}
