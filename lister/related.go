package lister

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// RelatedOptions configure [FetchRelated]. The zero value is valid.
type RelatedOptions struct {
	// Namespaces are those in which to look. The default is all. They must include those of the pods.
	Namespaces []string
}

// FetchRelated reads, once, the objects that help to explain pods: see [explain.Related].
// It lists Events and Deployments even if there are no pods, since those show the pods
// that could not be created. It reads the rest only if the pods or the Events call for it.
//
// What cannot be read has its error in unread, under its name in RBAC, such as "events". That
// leaves out what only makes a fix more exact, such as ResourceQuotas.
// FetchRelated itself fails only if ctx ends, or if client is nil.
func FetchRelated(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options RelatedOptions) (related *explain.Related, unread map[string]error, err error) {
	if client == nil {
		return nil, nil, fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	if len(options.Namespaces) == 0 {
		options.Namespaces = []string{metav1.NamespaceAll}
	}
	src := source.FromCluster(client, source.Options{Kinds: append(source.KindsFor(catalog.ForExplain|catalog.ForFixes), catalog.Namespaces)})
	if related, err = src.ReadRelated(ctx, podset.WithoutNil(pods), options.Namespaces); err != nil {
		return nil, nil, err
	}
	return related, unreadOf[string](src), nil
}
