package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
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

// question is all that a plan is made from.
type question struct {
	cluster *fit.Cluster
	// waiting leaves out the pods that those of the forecast stand for.
	waiting  []*v1.Pod
	forecast *manifest.Forecast
	kinds    []fit.NodeKind
}

func (c *planCommand) run(cmd *cobra.Command, _ []string) error {
	q, src, err := c.ask(cmd.Context())
	if err != nil {
		return err
	}
	view := planView{plan: q.plan(q.kinds, q.forecast.Rollouts), refused: q.forecast.Refused, hasManifests: len(c.add) > 0, added: q.addedPods()}
	if view.hasManifests && len(view.shortPods()) > 0 {
		view.explained = q.explainShortage(view.added, explain.Options{AsIfRefused: true, Now: c.source.clock().Now()})
	}
	result, short := view.output()
	if err := result.print(c.stdout, c.format); err != nil {
		return err
	}
	if len(q.waiting) == 0 && !view.hasManifests {
		c.noteNoPodsWait(cmd.Context(), src)
	}
	if c.failIfShort && short > 0 {
		return checkFailed(fmt.Errorf("no place was found for %s on the nodes that exist", units.Count(short, "pod")))
	}
	return nil
}

func (c *planCommand) ask(ctx context.Context) (*question, *source, error) {
	if inputs := slices.Concat(c.source.files, c.add, c.nodeTypes); len(inputs)-len(slices.DeleteFunc(inputs, func(f string) bool { return f == "-" })) > 1 {
		return nil, nil, badInputf("stdin can be read only once: give - to one of -f, --add and --node-type")
	}
	namespace, err := c.manifestNamespace()
	if err != nil {
		return nil, nil, err
	}
	added, err := c.readManifests(ctx, c.add, namespace)
	if err != nil {
		return nil, nil, err
	}
	templates, err := c.readNodeTypes(ctx, c.nodeTypes)
	if err != nil {
		return nil, nil, err
	}
	existing := newExisting(added, len(templates) > 0)
	c.source.modelKinds, c.source.refusesManifests, c.source.visit = fit.Kinds(), true, existing.take
	src, err := c.source.open(ctx, c.app)
	if err != nil {
		return nil, nil, err
	}
	q := &question{}
	if q.waiting, err = src.pods(ctx); err != nil {
		return nil, nil, err
	}
	unread := map[string]error{}
	if src.dump == nil {
		unread = existing.fetch(ctx, src.cluster)
	} else {
		existing.MarkComplete("LimitRange") // Most clusters have none, and then a dump has no trace of them.
	}
	cluster, err := c.model(ctx, src, q.waiting, added, unread)
	if err != nil {
		return nil, nil, err
	}
	if err := checkTypeNames(cluster, templates); err != nil {
		return nil, nil, err
	}
	if q.forecast, err = added.Apply(cluster, existing.Objects, q.waiting); err != nil {
		return nil, nil, badInput(err)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(pod *v1.Pod) bool { return added.Has(manifest.KeyOf(pod)) })
	for _, note := range q.forecast.Notes {
		c.notef("%s", note)
	}
	q.cluster, q.kinds = q.forecast.Cluster, demand.Kinds(cluster)
	for _, template := range templates {
		q.kinds = append(q.kinds, cluster.KindLike(withPlatformOf(cluster, template)).WithDaemons(existing.DaemonPods()...))
	}
	for i := range q.kinds {
		q.kinds[i] = q.kinds[i].WithDaemons(q.forecast.Daemons...)
	}
	return q, src, nil
}

// manifestNamespace returns the namespace of the objects that name none, as kubectl apply would choose it.
func (c *planCommand) manifestNamespace() (string, error) {
	if len(c.add) == 0 || len(c.source.files) > 0 {
		return cmp.Or(c.cluster.overrides.Context.Namespace, metav1.NamespaceDefault), nil
	}
	client, err := c.client()
	if err != nil {
		return "", err
	}
	return client.namespace, nil
}

// model fails without the nodes, since no plan can be made from messages alone.
func (c *planCommand) model(ctx context.Context, src *source, waiting []*v1.Pod, added *manifest.Objects, unreadOthers map[string]error) (*fit.Cluster, error) {
	samples, useClaims := added.Samples()
	pods := slices.Concat(waiting, samples)
	var storage []fit.Kind
	if useClaims { // What a claim that has yet to be made will need cannot be told from the pods.
		storage = slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool { return kind == fit.Namespaces })
	}
	if src.dump != nil {
		cluster := src.dump.Filled()
		lacking := cluster.Lacks(pods)
		if slices.Contains(lacking, fit.Nodes) {
			return nil, badInputf("a plan needs nodes, and the input has none; save them with: %s", dump.SaveAll)
		}
		c.noteUnsaved(slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool {
			return cluster.IsComplete(kind) || !slices.Contains(slices.Concat(lacking, storage), kind)
		}))
		return cluster, nil
	}
	cluster, unread, err := c.fetchCluster(ctx, src, pods, storage)
	if err = cmp.Or(err, unread[fit.Nodes]); err != nil {
		return nil, err
	}
	c.noteUnread(unread, unreadOthers)
	return cluster, nil
}

func (q *question) plan(kinds []fit.NodeKind, rollouts []demand.Rollout) *demand.Plan {
	return demand.NewPlan(q.cluster, slices.Concat(q.waiting, q.forecast.Pods), demand.PlanOptions{Kinds: kinds, Rollouts: rollouts})
}

func (q *question) addedPods() sets.Set[*v1.Pod] {
	added := sets.New(q.forecast.Pods...)
	for _, r := range q.forecast.Rollouts {
		added.Insert(r.New...)
	}
	return added
}

// explainShortage explains the added pods in the cluster as it would be if no node came.
func (q *question) explainShortage(added sets.Set[*v1.Pod], options explain.Options) []explain.Group {
	plan := q.plan([]fit.NodeKind{}, q.forecast.Rollouts)
	var pods []*v1.Pod
	for _, o := range plan.Unplaced {
		if added.Has(o.Pod) && o.Reason != demand.Unknown {
			pods = append(pods, o.Pod)
		}
	}
	groups := slices.DeleteFunc(explain.GroupsIn(plan.Cluster, pods, options), func(g explain.Group) bool { return g.Fit.State != fit.Blocked })
	stuck := sync.OnceValue(q.stuckWithOneUnavailable)
	for i := range groups {
		g := &groups[i]
		// That fix was tried for one pod. Replicas that are missing already can keep the rollout from ending.
		g.Fixes = slices.DeleteFunc(g.Fixes, func(fix explain.Fix) bool {
			return slices.Contains(fix.Actions, explain.ChangeRollout) && stuck().Has(manifest.KeyOf(g.Pods[0]))
		})
		if g.NextStep = ""; len(g.Fixes) > 0 {
			g.NextStep = g.Fixes[0].Text
		}
	}
	return groups
}

// stuckWithOneUnavailable returns the workloads that would be short even if each rollout let one pod go first.
func (q *question) stuckWithOneUnavailable() sets.Set[manifest.Key] {
	rollouts := slices.Clone(q.forecast.Rollouts)
	for i, r := range rollouts {
		rollouts[i].MinAvailable = min(r.MinAvailable, len(r.New)-1)
	}
	stuck := sets.New[manifest.Key]()
	for _, o := range q.plan([]fit.NodeKind{}, rollouts).Unplaced {
		stuck.Insert(manifest.KeyOf(o.Pod))
	}
	return stuck
}
