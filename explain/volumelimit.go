package explain

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// exclusiveClaim returns the name of the pod's ReadWriteOncePod claim that b is about, if it is about one.
func (d *diagnosis) exclusiveClaim(t trial, b fit.Blocker) (string, bool) {
	for _, u := range d.claimsOf(t.pod) {
		if u.claim == nil || !slices.Contains(u.claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			continue
		}
		if t.editing(func(spec *v1.PodSpec) { spec.Volumes = slices.Delete(spec.Volumes, u.index, u.index+1) }).clears(b) {
			return u.name, true
		}
	}
	return "", false
}

func describeVolumeLimit(d *diagnosis, t trial, b fit.Blocker) {
	holder, isHeld := d.holderOf(b)
	if !isHeld {
		_, subject, _ := strings.Cut(b.Object, "CSIDriver/")
		d.found(VolumeLimit, subject, strings.TrimSuffix("on "+t.origin.Name+", "+b.Detail+": "+subject, ": "))
		if subject != "" {
			d.ruleOutSameKind()
		}
		return
	}
	if name, ok := d.exclusiveClaim(t, b); ok {
		d.ruleOutNewNode()
		d.found(VolumeLimit, name, fmt.Sprintf("the claim %s is ReadWriteOncePod, and is in use by %s", name, d.describeHolder(holder)))
		return
	}
	d.found(VolumeLimit, "", fmt.Sprintf("on %s, one of its disks is mounted by %s", t.origin.Name, d.describeHolder(holder)))
}

func volumeLimitRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	holder, isHeld := d.holderOf(b)
	switch driver, lacksDriver := strings.CutPrefix(b.Object, "CSIDriver/"); {
	case isHeld && holder.Terminating:
		return []trial{d.vacate(t, Wait, holder)}
	case isHeld:
		return []trial{t.removing(holder).with(FixVolume, costNewKind, "stop "+d.nameOf(holder)+", or give each pod a volume of its own")}
	case t.isOnNewNode():
		return nil
	case lacksDriver:
		return []trial{t.waiving(b).with(FixVolume, costUnblock, "install or repair the node plugin of the CSI driver "+driver+" on "+t.node)}
	default:
		return []trial{t.waiving(b).with(FreeNode, costMove, "move pods that have volumes off "+t.node+", or use a machine type that attaches more")}
	}
}
