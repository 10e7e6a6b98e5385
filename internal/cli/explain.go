package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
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
		Use:   "explain [POD | KIND/NAME]...",
		Short: "Say why pods are stuck, by workload, and what to do",
		Example: a.examples(
			"# Everything that waits for a node", "explain -A",
			"# One workload, with the scheduler's own words", "explain -n shop deploy/checkout -o wide",
			"# What keeps a pod off each node", "explain -n shop checkout-7d9c6b5f4-x2k8p --all-nodes",
			"# From a support bundle, or another saved cluster", "explain -f support-bundle.tar.gz"),
		ValidArgsFunction: a.completeTargets(fields.OneTermEqualSelector("spec.nodeName", ""), append(awaitableKinds(), "ReplicaSet", "CronJob")...),
		RunE:              c.run,
	}
	c.source.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().BoolVar(&c.allNodes, "all-nodes", false, "show every node and what blocks it, and not only the closest")
	cmd.Flags().BoolVar(&c.quick, "quick", false, "read only the waiting pods and the nodes; what needs more is unknown")
	return cmd
}

// subject is what is to be explained: everything that is selected, or some pods and workloads.
type subject struct {
	isNamed   bool
	pods      []*v1.Pod
	workloads []explain.Workload
	// selected has the waiting pods of the selection, unless only pods are named.
	selected []*v1.Pod
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	if len(targets) > 0 && (c.source.selector != "" || c.source.schedulerName != "") {
		return badInputf("give either names, or -l and --scheduler-name")
	}
	if c.source.modelKinds, c.source.withRelated = fit.Kinds(), !c.quick; c.quick {
		c.source.modelKinds = []fit.Kind{fit.Nodes}
	}
	c.source.refusesManifests = true
	var names []types.NamespacedName
	for _, t := range targets {
		names = append(names, t.pod, types.NamespacedName{Name: t.workload.Name})
	}
	src, err := c.source.open(ctx, c.app, names...)
	if err != nil {
		return err
	}
	s, err := c.subject(ctx, src, targets)
	if err != nil {
		return err
	}

	found, err := c.explainSubject(ctx, src, s, explain.Options{AllNodes: c.allNodes, Now: c.source.now.Time})
	if err != nil {
		return err
	}
	if err := c.noteNothingFound(ctx, src, s, found.groups, found.related); err != nil {
		return err
	}
	return found.view.output(found.groups).print(c.stdout, c.format)
}

// findings are the groups of a subject, and what it takes to show them.
type findings struct {
	groups  []explain.Group
	related *explain.Related
	view    explanationView
}

// explainSubject reads what else it needs from src. If options has no time, it takes that after the reads.
func (a *app) explainSubject(ctx context.Context, src *source, s subject, options explain.Options) (findings, error) {
	related, unread, err := a.related(ctx, src, slices.Concat(s.pods, s.selected), s.namespaces(src))
	if err != nil {
		return findings{}, err
	}
	pods := s.podsToExplain(related)
	cluster, err := a.model(ctx, src, pods, unread)
	if err != nil {
		return findings{}, err
	}
	if src.dump == nil && a.favorMemory != nil {
		a.favorMemory() // The model is at its largest now, and the trials leave much garbage.
	}
	options.Related, options.Now = related, cmp.Or(options.Now, time.Now())
	groups := slices.DeleteFunc(answers.Selected(explain.GroupsIn(cluster, pods, options), src.selection), func(g explain.Group) bool {
		return g.State == explain.NotCreated && s.isNamed && !slices.Contains(s.workloads, g.Workload)
	})
	view := explanationView{nodesKnown: len(pods) > 0 && cluster.IsComplete(fit.Nodes), allNodes: options.AllNodes, allGroups: s.isNamed, now: options.Now}
	return findings{groups, related, view}, nil
}

func (c *explainCommand) subject(ctx context.Context, src *source, targets []target) (s subject, err error) {
	s.isNamed = len(targets) > 0
	for _, t := range targets {
		pods, workload, err := src.resolve(ctx, t)
		if err != nil {
			return s, err
		}
		if workload.Kind != "" {
			s.workloads = append(s.workloads, workload)
		}
		for _, pod := range pods {
			switch {
			case pod.Spec.NodeName != "":
				c.notef("%s/%s is already scheduled, on the node %s.", pod.Namespace, pod.Name, pod.Spec.NodeName)
			case conditions.StateOf(pod) == conditions.None:
				c.notef("%s/%s is terminating or has finished, and does not wait for a node.", pod.Namespace, pod.Name)
			case !hasPod(s.pods, pod):
				s.pods = append(s.pods, pod)
			}
		}
	}
	if !s.isNamed || len(s.workloads) > 0 {
		s.selected, err = src.pods(ctx)
	}
	return s, err
}

func hasPod(pods []*v1.Pod, pod *v1.Pod) bool {
	return slices.ContainsFunc(pods, func(other *v1.Pod) bool { return other.Namespace == pod.Namespace && other.Name == pod.Name })
}

// namespaces returns those that the subject is in, where "" stands for all.
func (s subject) namespaces(src *source) []string {
	var namespaces []string
	if !s.isNamed || len(s.workloads) > 0 {
		namespaces = append(namespaces, src.selection.Namespace)
	}
	for _, pod := range s.pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func (s subject) podsToExplain(related *explain.Related) []*v1.Pod {
	if !s.isNamed {
		return s.selected
	}
	pods := slices.Clip(s.pods)
	for _, pod := range s.selected {
		if !hasPod(s.pods, pod) && slices.ContainsFunc(s.workloads, func(w explain.Workload) bool { return belongsTo(pod, w, related) }) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// noteNothingFound says so if nothing waits, and fails for a named workload that does not exist.
func (c *explainCommand) noteNothingFound(ctx context.Context, src *source, s subject, groups []explain.Group, related *explain.Related) error {
	scope := describeScope(src.selection)
	if !s.isNamed && len(groups) == 0 {
		c.noteNoPodsWait(ctx, src)
	}
	for _, w := range s.workloads {
		if slices.ContainsFunc(groups, func(g explain.Group) bool {
			return g.Workload == w || (len(g.Pods) > 0 && belongsTo(g.Pods[0], w, related))
		}) ||
			slices.ContainsFunc(s.selected, func(pod *v1.Pod) bool { return belongsTo(pod, w, related) }) {
			continue
		}
		switch exists, err := src.checkExists(ctx, w); {
		case err != nil:
			return err
		case exists:
			c.notef("No pod of %s waits for a node %s.", w, scope)
		default:
			c.notef("No pod of %s waits for a node %s. Whether it exists is not known.", w, scope)
		}
	}
	return nil
}
