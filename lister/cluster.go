package lister

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// ClusterOptions configure [FetchCluster]. The zero value is valid.
type ClusterOptions struct {
	// Fit configures the model.
	Fit fit.Options
	// Only, if set, has the kinds that may be read. The others stay incomplete.
	Only []fit.Kind
	// Also has kinds to read even if the pods do not call for them, such as those of the package scenario.
	Also []fit.Kind
	// Nodes, if not nil, are all of the cluster's nodes, which then are not listed.
	Nodes []*v1.Node
	// Progress, if set, is called as the read of a kind starts, and after each
	// object with the number so far. It must be quick.
	Progress func(kind fit.Kind, count int)
}

// FetchCluster reads, once and from all namespaces, what a model needs to check
// pods. It reads only the kinds that those pods call for, and nothing if there are
// none. The lists are made one after another, so they are not of one instant.
// Nodes come without their images, and no object has its managedFields.
//
// A kind that cannot be read, for want of the right to list it or for any other
// reason, stays incomplete and has its error in unread. Answers that need it are
// then unknown. If that kind is nodes, nothing more is read. FetchCluster itself
// fails only if ctx ends, or if client is nil.
//
// It also reads CSIStorageCapacities if a pod's driver reports any, and with the rule of the package dra, the kinds of
// that. Those stay incomplete without an error if they cannot be read, as the role of an earlier release lacks them.
func FetchCluster(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options ClusterOptions) (cluster *fit.Cluster, unread map[fit.Kind]error, err error) {
	if client == nil {
		return nil, nil, fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	sourceOptions := source.Options{Fit: options.Fit, Untrimmed: true, Kinds: source.KindsFor(catalog.ForModel)}
	for _, kind := range options.Also {
		if catalog.Kind(kind).Entry() != nil {
			sourceOptions.Kinds = append(sourceOptions.Kinds, catalog.Kind(kind))
		}
	}
	if len(options.Only) > 0 {
		sourceOptions.Kinds = slices.DeleteFunc(sourceOptions.Kinds, func(kind catalog.Kind) bool { return !slices.Contains(options.Only, fit.Kind(kind)) })
	}
	if options.Progress != nil {
		sourceOptions.Progress = func(kind catalog.Kind, count int) { options.Progress(fit.Kind(kind), count) }
	}
	src := source.FromCluster(client, sourceOptions)
	if options.Nodes != nil {
		for _, node := range options.Nodes {
			src.Cluster().Set(node)
		}
		src.Cluster().MarkComplete(fit.Nodes)
	}
	if err := src.ReadModel(ctx, podset.WithoutNil(pods), options.Also...); err != nil {
		return nil, nil, err
	}
	return src.Cluster(), unreadOf[fit.Kind](src), nil
}

// unreadOf returns the errors of src by the names of their kinds in RBAC.
func unreadOf[Name ~string](src *source.Source) map[Name]error {
	unread := map[Name]error{}
	for kind, err := range src.Gaps() {
		unread[Name(kind)] = err
	}
	return unread
}
