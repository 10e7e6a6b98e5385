package answers

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// rememberedDrains is how many nodes may be looked at side by side without a simulation for each refresh.
const rememberedDrains = 16

var errNoNode = errors.New("there is no such node")

// Drain is what "plan --drain" would have said of one node at one moment. It is shared and must not be modified.
type Drain struct {
	At time.Time
	report.Scenario
	// Command is the drain that was simulated.
	Command []string

	expires time.Time
}

// Drain simulates the drain of a node, or returns a recent result. One simulation runs at a time. c may be nil.
func (c *Checker) Drain(ctx context.Context, node string) (*Drain, error) {
	if c == nil {
		return nil, ErrNoCheck
	}
	select {
	case c.draining <- struct{}{}:
		defer func() { <-c.draining }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	start := time.Now()
	simulator, model, err := c.simulator(start)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(c.keeper.Mirror.Cluster().Nodes(), func(other *v1.Node) bool { return other.Name == node }) {
		return nil, errNoNode // The simulator would first take a pass over the cluster, and then read the name as a selector.
	}
	if last, isKnown := c.drains.Get(node); isKnown && start.Before(last.(*Drain).expires) {
		return last.(*Drain), nil
	}
	result := survive(klog.FromContext(ctx), func() (*Drain, error) {
		played, err := simulator.Play(c.givingWay(ctx), scenario.Scenario{Drain: []string{"node/" + node}})
		if err != nil {
			return nil, err
		}
		report.NoteUnread(played, model.Unread)
		command := kubectl.Command("", "drain", "node/"+node, "--ignore-daemonsets", "--delete-emptydir-data")
		drain := &Drain{At: start, Scenario: report.NewScenario(played), Command: kubectl.Cluster{Context: c.keeper.Context}.Direct(command)}
		drain.expires = time.Now().Add(pauseAfterDrain(time.Since(start)))
		c.drains.Add(node, drain)
		return drain, nil
	})
	return result.value, result.err
}
