package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

func (c *waitCommand) podOptions(names []types.NamespacedName, namespace string) (await.Options, error) {
	options := c.options
	options.For = cmp.Or(options.For, await.Ready)
	for _, name := range names {
		if name.Namespace != names[0].Namespace {
			return options, badInputf("the named pods must be in one namespace: give it for all of them, or with -n")
		}
		namespace, options.Names = cmp.Or(name.Namespace, namespace), append(options.Names, name.Name)
	}
	options.Namespace = namespace
	return options, options.Validate()
}

func (c *waitCommand) waitForPods(ctx context.Context, client *cluster, options await.Options) error {
	c.showProgress("reading pods")
	var told []await.Status
	options.OnChange = func(statuses []await.Status) {
		if len(told) == 0 && options.Selector != nil {
			c.suggestWorkload(statuses)
		}
		c.narrate(told, statuses)
		told = statuses
		reached := 0
		for i := range statuses {
			if statuses[i].Reached {
				reached++
			}
		}
		c.progress.set(fmt.Sprintf("%d of %s %s", reached, units.Count(max(len(statuses), options.Count, 1), "pod"), options.For))
	}
	statuses, err := await.Pods(ctx, client, options)
	c.endProgress()
	if err = waitError(ctx, err); err != nil && exitCode(err) != exitCheckFailed {
		return err
	}
	return cmp.Or(err, podsOutput(statuses, options.Namespace == "").print(c.stdout, c.format))
}

// suggestWorkload is for someone who may take ready pods for a finished rollout or Job.
func (c *waitCommand) suggestWorkload(statuses []await.Status) {
	if len(statuses) == 0 {
		return
	}
	w := explain.WorkloadOf(statuses[0].Pod)
	isOther := func(s await.Status) bool { return explain.WorkloadOf(s.Pod) != w }
	if slices.Contains(awaitableKinds(), w.Kind) && !slices.ContainsFunc(statuses, isOther) {
		c.note(fmt.Sprintf("-l goes by the pods that exist, old or new. To wait for the %s to finish, give %s instead.", strings.ToLower(w.Kind), w))
	}
}

// narrate notes each pod whose status is not as it was told. Both lists are in the order of names.
func (c *waitCommand) narrate(told, statuses []await.Status) {
	for _, s := range statuses {
		for len(told) > 0 && cmp.Or(cmp.Compare(told[0].Namespace, s.Namespace), cmp.Compare(told[0].Name, s.Name)) < 0 {
			told = told[1:]
		}
		if len(told) > 0 {
			if s.Pod = told[0].Pod; s == told[0] {
				continue
			}
		}
		line := s.Namespace + "/" + s.Name + ": " + stageName(s.Stage)
		if !s.Reached {
			line += " (" + s.Reason + ")"
		}
		c.note(line)
	}
}

func stageName(s await.Stage) string { return cmp.Or(string(s), "waiting") }

func podItems(statuses []await.Status) []waitItem {
	items := make([]waitItem, len(statuses))
	for i, s := range statuses {
		items[i] = waitItem{Namespace: s.Namespace, Name: s.Name, Stage: s.Stage, Reached: s.Reached, Reason: s.Reason}
	}
	return items
}

func podsOutput(statuses []await.Status, namespaces bool) output {
	o := output{data: listed(waitReport{Items: []waitItem{}}, podItems(statuses))}
	for _, s := range statuses {
		o.names = append(o.names, s.Namespace+"/"+s.Name)
	}
	o.text = func(w io.Writer, wide bool) { tabulatePods(newTable(w, namespaces, wide, 1), statuses) }
	return o
}

func tabulatePods(t *table, statuses []await.Status) {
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
