package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/internal/app/planner"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

type planCommand struct {
	*app
	source         sourceFlags
	format         format
	add, nodeTypes []string
	failIfShort    bool
}

func (a *app) planCommand() *cobra.Command {
	c := &planCommand{app: a}
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Say how many nodes of which kinds would place the pods that wait, or those of manifests",
		Example: a.examples(
			"# How many nodes, of what, where", "plan -A",
			"# Exit 3 unless these manifests would schedule on the nodes that exist", "plan -n shop --add app.yaml --fail-if-short",
			"# With a pool that has no node yet", "plan -A --node-type gpu-node.yaml"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.source.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().StringArrayVar(&c.add, "add", nil, "plan as if the manifests in this file or folder were applied; - is stdin; repeatable")
	cmd.Flags().StringArrayVar(&c.nodeTypes, "node-type", nil, "offer each Node in this file as one more kind; repeatable")
	cmd.Flags().BoolVar(&c.failIfShort, "fail-if-short", false, "exit 3 unless each pod has a place without new nodes; with --add, only its pods count")
	return cmd
}

func (c *planCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if inputs := slices.Concat(c.source.files, c.add, c.nodeTypes); len(inputs)-len(slices.DeleteFunc(inputs, func(f string) bool { return f == "-" })) > 1 {
		return badInputf("stdin can be read only once: give - to one of -f, --add and --node-type")
	}
	namespace, err := c.source.defaultNamespace(c.app, len(c.add) > 0)
	if err != nil {
		return err
	}
	defer c.showProgress("Reading the input")()
	request, err := planner.NewRequest(ctx, planner.Inputs{Manifests: c.add, NodeTypes: c.nodeTypes, Stdin: c.stdin, Namespace: namespace, Note: c.note})
	if err != nil {
		return err
	}
	src, err := c.source.open(ctx, c.app, sourceNeeds{kinds: request.Kinds(), untrimmed: request.IsNamesake, needsCluster: true, isGate: c.failIfShort})
	if err != nil {
		return err
	}
	answer, err := request.Answer(ctx, src.Source, src.selection, c.explainOptions(c.source.now.Time))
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
