package await

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// quotas are the ResourceQuotas of a wait's namespace. A controller may keep the message of its first
// refusal when the figures have changed, so they are followed once one has refused a pod.
type quotas struct {
	phase  quotaPhase
	byName map[string]*v1.ResourceQuota
}

type quotaPhase int

const (
	quotasNotNeeded quotaPhase = iota
	quotasNeeded
	// quotasAskedFor is also the phase of those that may not be read.
	quotasAskedFor
	quotasKnown
)

func (q *quotas) noteRefusal(refusal *explain.Group) {
	if refusal != nil && refusal.RootCause.Code == explain.Quota && q.phase == quotasNotNeeded {
		q.phase = quotasNeeded
	}
}

// followIfNeeded starts the watch once. The caller does not hold the session's lock.
func (q *quotas) followIfNeeded(s *session, client kubernetes.Interface, namespace string) {
	s.mu.Lock()
	isNeeded := q.phase == quotasNeeded
	if isNeeded {
		q.phase, q.byName = quotasAskedFor, map[string]*v1.ResourceQuota{}
	}
	s.mu.Unlock()
	if !isNeeded {
		return
	}
	s.aside(func() {
		source := feed.Source[*v1.ResourceQuota]{Collection: feed.Untouched(client, catalog.ResourceQuotas, namespace)}
		if follow(s, source, q.observe) == nil {
			s.update(func() { q.phase = quotasKnown })
		}
	})
}

func (q *quotas) observe(quota *v1.ResourceQuota, deleted bool) {
	if q.byName[quota.Name] = quota; deleted {
		delete(q.byName, quota.Name)
	}
}

func (q *quotas) addTo(related *explain.Related) {
	if q.phase != quotasKnown {
		return
	}
	for _, quota := range q.byName {
		related.Set(quota)
	}
	related.MarkComplete(catalog.ResourceQuotas.Entry().Name())
}
