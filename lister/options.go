package lister

import (
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// ErrInvalidOptions is wrapped by every error about a bad argument or option.
var ErrInvalidOptions = errors.New("invalid lister options")

// Informer is the part of a host program's informer that this module uses.
// The informers of client-go and of controller-runtime both satisfy it.
type Informer interface {
	AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
	RemoveEventHandler(registration cache.ResourceEventHandlerRegistration) error
	HasSynced() bool
}

// Options selects pods and says where they come from. The zero value selects
// whole pods in all namespaces, straight from the API server.
type Options struct {
	// Namespace, if set, narrows to one namespace. A Role is then enough.
	Namespace string
	// Selector, if set, narrows by label.
	Selector labels.Selector
	// SchedulerName, if set, narrows to the pods of one scheduler.
	SchedulerName string

	// Informer, if set, is a pod informer that the host program runs. The
	// lister then opens no watch and shares that informer's pods.
	Informer Informer

	// Trim keeps only what this module reads: identity, labels, owners, the
	// reset record, phase, nominated node, the PodScheduled condition, and of the
	// spec what decides where the pod may run, so that the package fit can judge it.
	// Pods of one workload then share memory. Never send a trimmed pod back to
	// the API server. Trim cannot be combined with Informer.
	Trim bool
}

func (o Options) validate(client kubernetes.Interface) error {
	if o.Namespace != "" {
		if problems := validation.IsDNS1123Label(o.Namespace); len(problems) > 0 {
			return fmt.Errorf("%w: namespace %q: %s", ErrInvalidOptions, o.Namespace, strings.Join(problems, "; "))
		}
	}
	switch {
	case o.Informer == nil && client == nil:
		return fmt.Errorf("%w: a client or an Informer is required", ErrInvalidOptions)
	case o.Informer != nil && o.Trim:
		return fmt.Errorf("%w: Trim cannot shrink the pods of a host's Informer", ErrInvalidOptions)
	}
	return nil
}

func (o Options) selection() podset.Selection {
	return podset.Selection{Namespace: o.Namespace, Labels: o.Selector, SchedulerName: o.SchedulerName}
}

func (o Options) source(client kubernetes.Interface) feed.Source[*v1.Pod] {
	return feed.UnboundPods(client, o.selection(), o.Trim)
}
