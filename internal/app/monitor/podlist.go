package monitor

import (
	"sync"
	"weak"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/lister"
)

// podList is the waiting pods of one moment. It must not be modified.
type podList struct {
	pods []*v1.Pod
	// outdated is closed once a pod has changed.
	outdated <-chan struct{}
}

// sharedPodList gives all readers the same list while no pod changes, and keeps it only while one of them does.
// The zero value is ready, and safe for concurrent use.
type sharedPodList struct {
	mu     sync.Mutex
	latest weak.Pointer[podList]
}

func (s *sharedPodList) get(from *lister.Lister) (*podList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if list := s.latest.Value(); list != nil {
		select {
		case <-list.outdated:
		default:
			return list, nil
		}
	}
	outdated := from.Changed()
	pods, err := from.ListByState(conditions.States()...)
	if err != nil {
		return nil, err
	}
	list := &podList{pods, outdated}
	s.latest = weak.Make(list)
	return list, nil
}
