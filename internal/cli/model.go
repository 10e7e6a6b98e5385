package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/recent"
)

func fitOptions() fit.Options { return fit.Options{Rules: recent.Rules()} }

// related returns the Events and workloads of some namespaces, and the errors of those that it could not read.
func (a *app) related(ctx context.Context, src *source, pods []*v1.Pod, namespaces []string) (*explain.Related, map[string]error, error) {
	switch {
	case src.dump != nil:
		related, damaged := src.dump.Related()
		for _, kind := range slices.Sorted(maps.Keys(damaged)) {
			a.notef("Warning: each damaged %s is left out. The first is %v", kind, damaged[kind])
		}
		return related, nil, nil
	case !src.withRelated || len(namespaces) == 0:
		return &explain.Related{}, map[string]error{}, nil
	}
	ticking := a.startProgress("Reading events and workloads")
	defer ticking.end()
	return lister.FetchRelated(ctx, src.cluster, pods, lister.RelatedOptions{Namespaces: namespaces})
}

// model returns the model in which to check pods. It says on stderr what that lacks,
// together with what else could not be read.
func (a *app) model(ctx context.Context, src *source, pods []*v1.Pod, unreadRelated map[string]error) (*fit.Cluster, error) {
	if src.dump != nil {
		cluster := src.dump.Filled()
		a.noteUnsaved(slices.DeleteFunc(cluster.Lacks(pods), func(kind fit.Kind) bool { return !slices.Contains(src.modelKinds, kind) }))
		return cluster, nil
	}
	cluster, unread, err := a.fetchCluster(ctx, src, pods, nil)
	a.noteUnread(unread, unreadRelated)
	return cluster, err
}

func (a *app) fetchCluster(ctx context.Context, src *source, pods []*v1.Pod, also []fit.Kind) (*fit.Cluster, map[fit.Kind]error, error) {
	ticking := a.startProgress("Reading the cluster")
	defer ticking.end()
	return lister.FetchCluster(ctx, src.cluster, pods, lister.ClusterOptions{
		Fit: fitOptions(), Only: src.modelKinds, Also: also,
		Progress: func(kind fit.Kind, count int) {
			if count%100 == 0 {
				ticking.set(fmt.Sprintf("Reading %s: %d so far", kind, count))
			}
		},
	})
}

func (a *app) noteUnsaved(kinds []fit.Kind) {
	switch {
	case slices.Contains(kinds, fit.Nodes):
		a.notef("The input has no nodes, so this rests on the scheduler's messages alone. Save them with: %s", dump.SaveAll)
	case len(kinds) > 0:
		if kinds[0] == fit.Pods { // It does have those that wait.
			kinds[0] = "running pods"
		}
		a.notef("The input lacks %s, so the answers that need them are unknown. Save them with: %s", listKinds(kinds), dump.SaveAll)
	}
}

func (a *app) noteUnread(unread map[fit.Kind]error, unreadRelated map[string]error) {
	var denied []fit.Kind
	note := func(kind fit.Kind, err error) {
		switch {
		case err == nil:
		case kind == fit.Nodes:
			a.notef("Nodes could not be read, so this rests on the scheduler's messages alone: %v", err)
		case apierrors.IsForbidden(err):
			denied = append(denied, kind)
		default:
			a.notef("Some answers are unknown, because a read failed: %v", err)
		}
	}
	for _, kind := range fit.Kinds() {
		note(kind, unread[kind])
	}
	for _, name := range slices.Sorted(maps.Keys(unreadRelated)) {
		note(fit.Kind(name), unreadRelated[name])
	}
	if len(denied) > 0 {
		a.notef(`Some answers are unknown, because this user may not read all that they need. Grant "list" on %s with a ClusterRole.`,
			listKinds(denied))
	}
}

// listKinds writes "a, b and c".
func listKinds(kinds []fit.Kind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
