package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
)

type explainCommand struct {
	*app
	source          sourceFlags
	format          format
	allNodes, quick bool
}

func (a *app) explainCommand() *cobra.Command {
	c := &explainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "explain [POD...]",
		Short: "Say why pods are stuck, by workload, and what to do",
		Example: a.examples(
			"# Everything that waits for a node", "explain -A",
			"# One pod, with the scheduler's own words", "explain -n shop checkout-7d9c6b5f4-x2k8p -o wide",
			"# What keeps a workload off each node", "explain -n shop -l app=checkout --all-nodes",
			"# From the output of kubectl cluster-info dump --all-namespaces", "explain -f dump/"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.source.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().BoolVar(&c.allNodes, "all-nodes", false, "show every node and what blocks it, and not only the closest")
	cmd.Flags().BoolVar(&c.quick, "quick", false, "read only the waiting pods and the nodes; what needs more is unknown")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	names, err := podNames(args)
	if err != nil {
		return err
	}
	if len(names) > 0 && (c.source.selector != "" || c.source.schedulerName != "") {
		return badInputf("give either pod names, or -l and --scheduler-name")
	}
	if c.source.modelKinds = fit.Kinds(); c.quick {
		c.source.modelKinds = []fit.Kind{fit.Nodes}
	}
	src, err := c.source.open(ctx, c.app, names...)
	if err != nil {
		return err
	}
	pods, err := c.pods(ctx, src, names)
	if err != nil {
		return err
	}

	if len(pods) == 0 && len(names) == 0 {
		c.notef("No pods wait for a node %s.", describeScope(src.selection))
	}
	cluster, err := c.model(ctx, src, pods)
	if err != nil {
		return err
	}
	groups := explain.GroupsIn(cluster, pods, explain.Options{AllNodes: c.allNodes})
	nodesKnown := len(pods) > 0 && cluster.IsComplete(fit.Nodes)
	return explainOutput(groups, nodesKnown, c.allNodes, c.source.clock().Now()).print(c.stdout, c.format)
}

func (c *explainCommand) pods(ctx context.Context, src *source, names []types.NamespacedName) ([]*v1.Pod, error) {
	if len(names) == 0 {
		return src.pods(ctx)
	}
	var waiting []*v1.Pod
	for _, name := range names {
		pods, err := src.named(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			switch {
			case pod.Spec.NodeName != "":
				c.notef("%s/%s is already scheduled, on the node %s.", pod.Namespace, pod.Name, pod.Spec.NodeName)
			case conditions.StateOf(pod) == conditions.None:
				c.notef("%s/%s is terminating or has finished, and does not wait for a node.", pod.Namespace, pod.Name)
			case !slices.ContainsFunc(waiting, func(p *v1.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name }):
				waiting = append(waiting, pod)
			}
		}
	}
	return waiting, nil
}
