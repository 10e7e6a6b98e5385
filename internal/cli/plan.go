package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/internal/app/planner"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

type planCommand struct {
	*app
	inputs      planInputs
	scenario    scenarioFlags
	format      format
	failIfShort bool
}

// planInputs are the flags that say what plan and check read.
type planInputs struct {
	source         sourceFlags
	add, nodeTypes []string
}

// open reads the manifests and the node types, and opens the source. It completes needs.
func (in *planInputs) open(ctx context.Context, a *app, needs sourceNeeds) (*planner.Request, *openSource, error) {
	if files := slices.Concat(in.source.files, in.add, in.nodeTypes); len(files)-len(slices.DeleteFunc(files, func(f string) bool { return f == "-" })) > 1 {
		return nil, nil, badInputf("stdin can be read only once: give - to one of -f, --add and --node-type")
	}
	namespace, err := in.source.defaultNamespace(a, len(in.add) > 0)
	if err != nil {
		return nil, nil, err
	}
	request, err := planner.NewRequest(ctx, planner.Inputs{Manifests: in.add, NodeTypes: in.nodeTypes, Stdin: a.stdin, Namespace: namespace, Note: a.note})
	if err != nil {
		return nil, nil, err
	}
	needs.kinds, needs.untrimmed, needs.needsCluster = request.Kinds(), request.IsNamesake, true
	src, err := in.source.open(ctx, a, needs)
	return request, src, err
}

func (a *app) planCommand() *cobra.Command {
	c := &planCommand{app: a}
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Say which nodes would place the pods that wait, or what a drain, a lost zone, a scale-up or manifests would leave stuck",
		Example: a.examples(
			"# How many nodes, of what, where", "plan -A",
			"# Exit 3 unless these manifests would schedule on the nodes that exist", "plan -n shop --add app.yaml --fail-if-short",
			"# What a drain would break", "plan --drain node-7",
			"# An upgrade of one pool", "plan --drain pool=general --one-at-a-time",
			"# With a pool that has no node yet", "plan -A --node-type gpu-node.yaml"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.inputs.source.bind(cmd)
	c.scenario.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().StringArrayVar(&c.inputs.add, "add", nil, "plan as if the manifests in this file or folder were applied; - is stdin; repeatable")
	cmd.Flags().StringArrayVar(&c.inputs.nodeTypes, "node-type", nil, "offer each Node in this file as one more kind; repeatable")
	cmd.Flags().BoolVar(&c.failIfShort, "fail-if-short", false, "exit 3 unless each pod has a place without new nodes; with --add, only its pods count; with a scenario, unless that is safe")
	return cmd
}

func (c *planCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	asked, err := c.scenario.resolve()
	if err != nil {
		return err
	}
	defer c.showProgress("Reading the input")()
	request, src, err := c.inputs.open(ctx, c.app, sourceNeeds{keepsSpecs: c.scenario.isSet(), isGate: c.failIfShort})
	if err != nil {
		return err
	}
	if c.scenario.isSet() {
		return c.play(ctx, request, src, asked)
	}
	answer, err := request.Answer(ctx, src.Source, src.selection, c.explainOptions(c.inputs.source.now.Time))
	if err != nil {
		return err
	}
	c.endProgress()

	result, short := planView{answer}.output()
	if err := result.print(c.stdout, c.format); err != nil {
		return err
	}
	if answer.Waiting == 0 && !answer.HasManifests {
		c.noteNoPodsWait(ctx, src)
	}
	if c.failIfShort && short > 0 {
		return checkFailed(fmt.Errorf("no place was found for %s on the nodes that exist", units.Count(short, "pod")))
	}
	return nil
}

func (c *planCommand) play(ctx context.Context, request *planner.Request, src *openSource, asked scenario.Scenario) error {
	outcome, err := request.Play(ctx, src.Source, asked, src.selection, c.explainOptions(c.inputs.source.now.Time))
	if err != nil {
		return err
	}
	c.endProgress()
	if err := scenarioOutput(report.NewScenario(outcome)).print(c.stdout, c.format); err != nil {
		return err
	}
	if c.failIfShort && outcome.Verdict != scenario.Safe {
		return checkFailed(errors.New("the scenario is not known to be safe"))
	}
	return nil
}
