package explain

import (
	"cmp"
	"fmt"

	"github.com/unschedwatch/unschedwatch/fit"
)

// explainProvisioning is for a pod whose node has been chosen, and that waits for its
// volume there. It has no verdict, or an error once the scheduler's wait has timed out.
func (d *diagnosis) explainProvisioning() bool {
	for _, u := range d.claimsOf(d.pod) {
		node := u.chosenNode()
		if node == "" {
			continue
		}
		if answer, exists := d.result.Node(node); answer.State == fit.Blocked || (!exists && d.knows(fit.Nodes)) {
			continue
		}
		d.blameProvisioner(u, "the scheduler has chosen "+node+", and waits: "+d.describeProvisioning(u))
		return true
	}
	return false
}

func (d *diagnosis) blameProvisioner(u claimUse, fact string) {
	d.ruleOutNewNode()
	d.found(VolumeUnbound, u.Name, fact)
	d.advise(FixVolume, costUnblock, provisionerCure(u))
}

func (u claimUse) describeProvisioner() string {
	return "the provisioner " + cmp.Or(u.provisioner(), "of the StorageClass "+u.ClassName())
}

func (d *diagnosis) describeProvisioning(u claimUse) string {
	who := u.describeProvisioner()
	if e := latest(d.related.eventsAbout(claimKind, u.Claim), provisioningFailed); e != nil {
		return fmt.Sprintf("%s failed to make the volume of the claim %s: %s", who, u.Name, quoted(e.message))
	}
	return fmt.Sprintf("%s has not made the volume of the claim %s", who, u.Name)
}

func provisionerCure(u claimUse) string {
	return "check that " + u.describeProvisioner() + " is installed and running, and read its log"
}

// explainFailedProvisioning is for a claim that its provisioner has handed back, after
// which the scheduler chooses a node again and the model sees nothing wrong.
func (d *diagnosis) explainFailedProvisioning() bool {
	for _, u := range d.claimsOf(d.pod) {
		if u.awaitsNode() && latest(d.related.eventsAbout(claimKind, u.Claim), provisioningFailed) != nil {
			d.blameProvisioner(u, d.describeProvisioning(u))
			return true
		}
	}
	return false
}
