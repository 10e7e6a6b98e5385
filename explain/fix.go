package explain

import (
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
	ChangePriority    Action = "ChangePriority"
	ChangeBudget      Action = "ChangeBudget"
	FreeNode          Action = "FreeNode"
	FixNode           Action = "FixNode"
	FixVolume         Action = "FixVolume"
	FixDevice         Action = "FixDevice"
	FixScheduler      Action = "FixScheduler"
	FixAutoscaler     Action = "FixAutoscaler"
	FixQueue          Action = "FixQueue"
	RaiseQuota        Action = "RaiseQuota"
	LiftGate          Action = "LiftGate"
	RecreatePod       Action = "RecreatePod"
	Wait              Action = "Wait"
	OtherAction       Action = "Other"
)

// Fix is a whole change that should get a group's workload running. To carry it out, add the
// nodes of Add, do what Manual says, and then run Commands in order. None of the three is nil.
type Fix struct {
	// Actions are all needed, and there is at least one.
	Actions []Action `json:"actions"`
	// Text is one sentence for people. Its wording may change.
	Text string `json:"text"`
	// Like is that of the first of Add, if there is one.
	Like string `json:"like,omitempty"`
	// Verified means that in a simulation, with all of the fix done, the whole workload
	// runs at its latest revision, and no other workload loses a pod for good.
	Verified bool `json:"verified"`
	// Places is how many pods then run at that revision, and Of how many the workload
	// wants. Both are 0 if that could not be simulated.
	Places int `json:"places"`
	Of     int `json:"of"`
	// Add has the new nodes of kinds that the cluster has. Those of another kind are in Manual.
	Add []NewNodes `json:"add"`
	// Manual has a sentence for each thing that no command can do.
	Manual []string `json:"manual"`
	// Commands are lists of arguments, which start with "kubectl". No shell is to read them. None deletes data.
	Commands [][]string `json:"commands"`
	// Change is what lets the group's oldest pod fit, besides new nodes.
	Change Change `json:"-"`
}

// NewNodes is some nodes to add.
type NewNodes struct {
	// Like names the node that they are to be like.
	Like  string `json:"like"`
	Count int    `json:"count"`
}

// Change is a [Fix] in terms of objects. They are made from those in the model, which
// may have been trimmed, so they are for showing and testing and not for an update.
// What controllers then do, such as releasing the devices of a deleted pod, is left out.
type Change struct {
	// Pod is the pod as it would have to be, or nil if it stays as it is.
	Pod *v1.Pod
	// Set are the objects that are created or replaced, and Delete those that go. Of
	// the latter, only the type, namespace and name are set.
	Set, Delete []runtime.Object
}
