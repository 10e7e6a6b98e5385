package explain

import (
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// cost is how far a step strays from what the pod's author and the cluster's owner
// want. The cheapest fix comes first.
type cost int

const (
	costWait       cost = 0
	costTypo       cost = 5
	costUnblock    cost = 10 // Something outside the pod is broken or missing.
	costRollout    cost = 15
	costToleration cost = 20
	costRepair     cost = 25
	costAddNode    cost = 30
	costShrink     cost = 35
	costNewKind    cost = 55
	costRelax      cost = 60
	costMove       cost = 70
	costReplicas   cost = 75
	costElsewhere  cost = 80
	costLastResort cost = 120
	costLoss       cost = 140 // A pod is deleted for good.
	// costCompletion is for a step that only extends another to the whole workload.
	costCompletion cost = 2
	// costPartial is added to a fix that leaves some of the workload's pods stuck.
	costPartial cost = 100
	// costHalving is added to costShrink each time that a request is halved.
	costHalving cost = 35
)

// means says how a step is carried out.
type means int

const (
	// byHand is for what no command can do.
	byHand means = iota
	// byWaiting takes nothing but time.
	byWaiting
	// byNode adds nodes of a kind that the cluster has.
	byNode
	// inPod changes the pod. Where that is done depends on where the value comes from: see origin.go.
	inPod
	// byCommand is all in the step's commands and its edit.
	byCommand
)

// step is one action of a fix.
type step struct {
	action Action
	cost   cost
	// text is an order, with no capital and no full stop.
	text  string
	means means

	// The rest is optional.
	commands [][]string
	// edit changes objects other than pods and nodes.
	edit func(*edits)
	// moved are the pods that it evicts, from one node.
	moved []fit.Occupant
	// created is an object that its commands create.
	created catalog.Object
	// preempts is set if it has the scheduler evict running pods.
	preempts bool
	// raisesPace is set if its edit lets a rollout take down more running pods.
	raisesPace bool
	// recreates is set if it deletes the workload's waiting pods of older revisions.
	recreates bool
	// repaired is the node that it repairs, and cut the request that it lowers. Both can be taken further.
	repaired *repairs
	cut      *cut
}

func newStep(action Action, c cost, text string) step {
	s := step{action: action, cost: c, text: text}
	if action == Wait {
		s.means = byWaiting
	}
	return s
}

// editing returns the step as one that a patch carries out.
func (s step) editing(edit func(*edits)) step {
	s.means, s.edit = byCommand, edit
	return s
}

// running returns the step as one that some commands carry out.
func (s step) running(commands ...[]string) step {
	s.means, s.commands = byCommand, commands
	return s
}

// sentence joins orders, and leaves out any that repeats another.
func sentence(orders ...string) string {
	var distinct []string
	for _, order := range orders {
		if !slices.Contains(distinct, order) {
			distinct = append(distinct, order)
		}
	}
	text := strings.Join(distinct, "; and ")
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
