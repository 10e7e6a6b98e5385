package explain

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Action names a kind of change. Later releases may add actions.
type Action string

// The actions.
const (
	AddNode           Action = "AddNode"
	AddToleration     Action = "AddToleration"
	ChangeRequest     Action = "ChangeRequest"
	ChangeSelector    Action = "ChangeSelector"
	ChangePodAffinity Action = "ChangePodAffinity"
	ChangeSpread      Action = "ChangeSpread"
	ChangeReplicas    Action = "ChangeReplicas"
	ChangeRollout     Action = "ChangeRollout"
	FreeNode          Action = "FreeNode"
	FixNode           Action = "FixNode"
	FixVolume         Action = "FixVolume"
	FixDevice         Action = "FixDevice"
	FixScheduler      Action = "FixScheduler"
	FixAutoscaler     Action = "FixAutoscaler"
	RaiseQuota        Action = "RaiseQuota"
	LiftGate          Action = "LiftGate"
	RecreatePod       Action = "RecreatePod"
	Wait              Action = "Wait"
	OtherAction       Action = "Other"
)

// Fix is a whole change that should let a group's oldest pod run.
type Fix struct {
	// Actions are all needed, and there is at least one.
	Actions []Action `json:"actions"`
	// Text is one sentence for people. Its wording may change.
	Text string `json:"text"`
	// Like is set if the fix adds a node of a kind that the cluster has. It names a node to copy.
	Like string `json:"like,omitempty"`
	// Verified means that the model, with the change made, places the pod. It says
	// nothing of the group's other pods, nor of where the pods that are moved would go.
	Verified bool `json:"verified"`
	// Change is what was done to the model, besides adding a node.
	Change Change `json:"-"`
}

// Change is a [Fix] in terms of objects. They are made from those in the model, which
// may have been trimmed, so they are for showing and testing and not for an update.
type Change struct {
	// Pod is the pod as it would have to be, or nil if it stays as it is.
	Pod *v1.Pod
	// Set are the objects that are created or replaced, and Delete those that go. Of
	// the latter, only the type, namespace and name are set.
	Set, Delete []runtime.Object
}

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
	// costHalving is added to costShrink each time that a request is halved.
	costHalving cost = 35
)

// step is one action of a fix. Its text is an order, with no capital and no full stop.
type step struct {
	action Action
	cost   cost
	text   string
}

// proposal is a fix that has not been ranked yet.
type proposal struct {
	Fix
	cost cost
	// origin is the node that it was tried on, or whose like it adds.
	origin string
}

func newProposal(steps ...step) proposal {
	var p proposal
	var texts []string
	for _, s := range steps {
		if slices.Contains(texts, s.text) {
			continue
		}
		if !slices.Contains(p.Actions, s.action) {
			p.Actions = append(p.Actions, s.action)
		}
		p.cost += s.cost
		texts = append(texts, s.text)
	}
	text := strings.Join(texts, "; and ")
	p.Text = strings.ToUpper(text[:1]) + text[1:] + "."
	return p
}

func (p proposal) addsNode() bool { return slices.Contains(p.Actions, AddNode) }

func (p proposal) onlyAddsNode() bool { return p.isOnly(AddNode) }

func (p proposal) isOnly(action Action) bool { return len(p.Actions) == 1 && p.Actions[0] == action }
