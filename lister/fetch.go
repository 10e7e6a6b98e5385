package lister

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// Fetch reads the pods in the given states once, with no watch and no cache.
// With no states it returns what [Lister.List] would, in the same order.
func Fetch(ctx context.Context, client kubernetes.Interface, options Options, states ...conditions.State) ([]*v1.Pod, error) {
	if options.Informer != nil {
		return nil, fmt.Errorf("%w: Fetch reads from the API server; use New with an Informer", ErrInvalidOptions)
	}
	if err := options.validate(client); err != nil {
		return nil, err
	}
	if len(states) == 0 {
		states = verdictStates()
	}
	pods, err := options.source(client).Read(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(source.Waiting(pods, options.selection()), func(pod *v1.Pod) bool {
		return !slices.Contains(states, conditions.StateOf(pod))
	}), nil
}

func verdictStates() []conditions.State {
	return []conditions.State{conditions.Unschedulable, conditions.Nominated}
}
