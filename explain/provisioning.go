package explain

import (
	"cmp"
	"fmt"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// explainProvisioning is for a pod whose node has been chosen, and that waits for its
// volume there. It has no verdict, or an error once the scheduler's wait has timed out.
func explainProvisioning(facts *podFacts, rep *report, fixes *fixList) bool {
	for _, u := range facts.view.claimsOf(facts.pod) {
		node := u.chosenNode()
		if node == "" {
			continue
		}
		if answer, exists := facts.result.Node(node); answer.State == fit.Blocked || (!exists && facts.view.knows(fit.Nodes)) {
			continue
		}
		blameProvisioner(rep, fixes, u, "the scheduler has chosen "+node+", and waits: "+describeProvisioning(facts.view, u))
		return true
	}
	return false
}

func blameProvisioner(rep *report, fixes *fixList, u claimUse, fact string) {
	rep.newNode.ruleOut()
	rep.found(VolumeUnbound, u.Name, fact)
	fixes.advise(FixVolume, costUnblock, provisionerRemedy(u))
}

func (u claimUse) describeProvisioner() string {
	return "the provisioner " + cmp.Or(u.provisioner(), "of the StorageClass "+u.ClassName())
}

func describeProvisioning(view *clusterView, u claimUse) string {
	who := u.describeProvisioner()
	if e := latest(view.related.eventsAbout(claimKind, u.Claim), provisioningFailed); e != nil {
		return fmt.Sprintf("%s failed to make the volume of the claim %s: %s", who, u.Name, units.Quote(e.message))
	}
	return fmt.Sprintf("%s has not made the volume of the claim %s", who, u.Name)
}

func provisionerRemedy(u claimUse) string {
	return "check that " + u.describeProvisioner() + " is installed and running, and read its log"
}

// explainFailedProvisioning is for a claim that its provisioner has handed back, after
// which the scheduler chooses a node again and the model sees nothing wrong.
func explainFailedProvisioning(facts *podFacts, rep *report, fixes *fixList) bool {
	for _, u := range facts.view.claimsOf(facts.pod) {
		if u.awaitsNode() && latest(facts.view.related.eventsAbout(claimKind, u.Claim), provisioningFailed) != nil {
			blameProvisioner(rep, fixes, u, describeProvisioning(facts.view, u))
			return true
		}
	}
	return false
}
