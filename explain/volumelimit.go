package explain

import (
	"fmt"

	"github.com/unschedwatch/unschedwatch/fit"
)

// lacksDriver reports whether b is for a CSI driver that is not installed on the node.
func lacksDriver(b fit.Blocker) bool { return b.Subject.Driver != "" && b.Needs == nil }

func describeVolumeLimit(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	switch holder, isHeld := facts.view.holderOf(b); {
	case lacksDriver(b):
		rep.newNode.ruleOutSameKind()
		rep.found(VolumeLimit, b.Subject.Driver, "on "+t.origin.Name+", "+b.Detail+": "+b.Subject.Driver)
	case !isHeld:
		rep.found(VolumeLimit, "", "on "+t.origin.Name+", "+b.Detail)
	case b.Subject.Claim != "":
		rep.newNode.ruleOut()
		rep.found(VolumeLimit, b.Subject.Claim, fmt.Sprintf("the claim %s is ReadWriteOncePod, and is in use by %s", b.Subject.Claim, facts.describeHolder(holder)))
	default:
		rep.found(VolumeLimit, "", fmt.Sprintf("on %s, one of its disks is mounted by %s", t.origin.Name, facts.describeHolder(holder)))
	}
}

func volumeLimitRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	switch holder, isHeld := facts.view.holderOf(b); {
	case isHeld && holder.Terminating:
		return []trial{vacate(facts, t, Wait, holder)}
	case isHeld:
		return []trial{t.removing(holder).waiving(b).with(FixVolume, costNewKind, "stop "+facts.nameOf(holder)+", or give each pod a volume of its own")}
	case t.isOnNewNode():
		return nil
	case lacksDriver(b):
		return []trial{t.waiving(b).with(FixVolume, costUnblock, "install or repair the node plugin of the CSI driver "+b.Subject.Driver+" on "+t.node)}
	default:
		return []trial{t.waiving(b).with(FreeNode, costMove, "move pods that have volumes off "+t.node+", or use a machine type that attaches more")}
	}
}
