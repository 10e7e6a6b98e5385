package monitor

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/web"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/reset"
)

// census counts the pods as they are now, so that no count waits for the next answers. Only those show the refused pods, though.
func (m *monitor) census(now time.Time) (c web.Census) {
	c.Refused, c.Oldest = m.answers.RefusedPods()
	c.Stuck = c.Refused
	pods, _ := m.pods.ListByState(conditions.States()...) // There are none before the first sync.
	for _, pod := range pods {
		if !isStuck(pod, now) {
			c.Others++
			continue
		}
		c.Stuck++
		if since := conditions.Since(pod); c.Stuck == 1 || since.Before(c.Oldest) {
			c.Oldest = since
		}
		if conditions.StateOf(pod) == conditions.Reset {
			c.Reset++
		} else if m.Write && reset.IsStale(m.Reset.Policy, pod, now) {
			c.Stale++
		}
	}
	return c
}

func isStuck(pod *v1.Pod, now time.Time) bool {
	switch conditions.StateOf(pod) {
	case conditions.Gated, conditions.Nominated:
		return false
	case conditions.Unjudged:
		return now.Sub(conditions.Since(pod)) > needs.AnswerTime
	default:
		return true
	}
}
