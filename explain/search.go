package explain

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// These bound the work for one group, whatever the size of the cluster.
const (
	// maxExamined is how many of the closest nodes have their blockers read.
	maxExamined = 24
	// maxSites is for each sort of site: nodes as they are, repaired ones, and new ones.
	maxSites = 3
	// maxTrials is for each site, and maxCorrections for the pod.
	maxTrials      = 40
	maxCorrections = 8
)

// search finds the causes and the fixes for a pod that the model refuses on every node.
func (d *diagnosis) search() {
	base, result := d.correctSlips()
	if result != d.result {
		d.setMeant(result)
		d.offerNewNode(d.newTrial()) // The pod as it stands may still suit a kind whose nodes are full.
	}
	if d.isMisspelt {
		d.ruleOutSameKind()
	}
	if result.State() != fit.Blocked {
		closest := result.Closest(1)[0]
		d.candidates = append(d.candidates, base.on(d.byName[closest.Name]).candidate(closest.State))
		return
	}

	examined := d.examine(result)
	d.offerRollout(base)
	for _, site := range d.sites(base, examined) {
		budget := maxTrials
		d.explore(site, &budget)
	}
	// Once a requirement has been dropped, the nodes are not those that the author had in mind.
	if !slices.ContainsFunc(base.steps, func(s step) bool { return s.cost >= costElsewhere }) {
		d.describeBlockers(base, examined)
		d.notePartners(base.pod)
	}
}

// correctSlips puts right what is wrong with the pod wherever it goes.
func (d *diagnosis) correctSlips() (trial, *fit.Result) {
	t, result := d.newTrial(), d.result
	for range maxCorrections {
		corrected, ok := d.correctOneSlip(t, result.Closest(1)[0])
		if !ok {
			break
		}
		t, result = corrected, corrected.check()
	}
	return t, result
}

func (d *diagnosis) correctOneSlip(t trial, closest fit.NodeResult) (trial, bool) {
	if closest.State != fit.Blocked {
		return t, false
	}
	t = t.on(d.byName[closest.Name])
	for _, b := range closest.Blockers {
		if correct := d.ruleFor(t, b).correct; correct != nil {
			if corrected, ok := correct(d, t, b); ok {
				return corrected, true
			}
		}
	}
	return correctToleration(d, t)
}

// examine returns the answers for the closest of the nodes that the pod was meant
// for, and for some of those that are out of use, which rank behind all full ones.
func (d *diagnosis) examine(result *fit.Result) []fit.NodeResult {
	examined := result.Closest(min(maxExamined, len(d.meant)))
	for _, node := range d.ailing {
		isListed := func(r fit.NodeResult) bool { return r.Name == node.Name }
		if len(examined) < 2*maxExamined && d.isMeantFor(node) && !slices.ContainsFunc(examined, isListed) {
			answer, _ := result.Node(node.Name)
			examined = append(examined, answer)
		}
	}
	return examined
}

// sites returns base on each node that is worth trying.
func (d *diagnosis) sites(base trial, examined []fit.NodeResult) []trial {
	var asTheyAre, repaired []trial
	var tried []fit.NodeResult
	for _, r := range examined {
		if slices.ContainsFunc(tried, func(closer fit.NodeResult) bool { return isNoBetter(r, closer) }) {
			continue
		}
		tried = append(tried, r)
		if site, ok := d.repairedSite(base, r); ok {
			repaired = append(repaired, site)
		} else {
			asTheyAre = append(asTheyAre, base.on(d.byName[r.Name]))
		}
	}
	sites := slices.Concat(asTheyAre[:min(len(asTheyAre), maxSites)], repaired[:min(len(repaired), maxSites)])
	if !d.offerNewNode(base) {
		sites = append(sites, d.newSites(base, examined[0])...)
	}
	return append(sites, d.sitesElsewhere(base, examined[0])...)
}

// isNoBetter reports whether r has every sort of blocker that other has.
func isNoBetter(r, other fit.NodeResult) bool {
	return !slices.ContainsFunc(other.Blockers, func(a fit.Blocker) bool {
		return !slices.ContainsFunc(r.Blockers, func(b fit.Blocker) bool { return isSameSort(a, b) })
	})
}

func isSameSort(a, b fit.Blocker) bool {
	isSubject := a.Code == fit.InsufficientResource || a.Code == fit.UntoleratedTaint
	return a.Code == b.Code && (!isSubject || a.Detail == b.Detail)
}

// sitesElsewhere is for a pod whose own nodes lack its volume, device or partner. It
// returns the closest node that has them, among those that the pod keeps itself from.
func (d *diagnosis) sitesElsewhere(base trial, closest fit.NodeResult) []trial {
	isLack := func(b fit.Blocker) bool {
		return b.Code == fit.VolumeTopology || b.Code == fit.PodAffinity || lacksResource(d.byName[closest.Name], b)
	}
	if !slices.ContainsFunc(closest.Blockers, isLack) || len(pinsOf(base.pod)) > 0 {
		return nil
	}
	unbound := base.editing(func(spec *v1.PodSpec) {
		spec.NodeSelector, spec.Tolerations = nil, []v1.Toleration{{Operator: v1.TolerationOpExists}}
		if spec.Affinity != nil {
			spec.Affinity.NodeAffinity = nil
		}
	})
	var sites []trial
	for _, r := range unbound.check().Closest(maxSites) {
		isLacking := slices.ContainsFunc(r.Blockers, func(b fit.Blocker) bool {
			return slices.ContainsFunc(closest.Blockers, func(own fit.Blocker) bool { return isLack(own) && isSameSort(own, b) })
		})
		if !isLacking {
			sites = append(sites, base.on(d.byName[r.Name]))
		}
	}
	return sites
}

// explore tries each remedy for the site's first blocker, and so on for the rest.
func (d *diagnosis) explore(t trial, budget *int) {
	if *budget == 0 {
		return
	}
	*budget--
	answer := t.judge()
	if len(answer.Blockers) == 0 {
		d.candidates = append(d.candidates, t.candidate(answer.State))
		return
	}
	b := answer.Blockers[0]
	for _, next := range d.ruleFor(t, b).remedies(d, t, b) {
		d.explore(next, budget)
	}
}

// describeBlockers records the causes: first those on the node that the best fix is
// about, and then those that stand in the way of other nodes for another reason.
func (d *diagnosis) describeBlockers(base trial, examined []fit.NodeResult) {
	if len(d.candidates) > 0 {
		best := slices.MinFunc(d.candidates, func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) })
		isAbout := func(r fit.NodeResult) bool {
			return r.Name == best.origin || (best.Like != "" && d.growth().kindOf[r.Name] == d.growth().kindOf[best.Like])
		}
		if i := slices.IndexFunc(examined, isAbout); i > 0 && !isNoBetter(examined[i], examined[0]) {
			examined = slices.Concat(examined[i:i+1], examined)
		}
	}
	var told []fit.NodeResult
	var sorts []fit.Blocker
	for _, r := range examined {
		if slices.ContainsFunc(told, func(closer fit.NodeResult) bool { return isNoBetter(r, closer) }) {
			continue
		}
		told = append(told, r)
		earlier := sorts
		if i := slices.IndexFunc(r.Blockers, func(b fit.Blocker) bool { return meaningOf(b) == taints.Fargate }); i >= 0 {
			r.Blockers = r.Blockers[i : i+1] // Such a node is always full.
		}
		for _, b := range r.Blockers {
			if !slices.ContainsFunc(earlier, func(other fit.Blocker) bool { return isSameSort(b, other) }) {
				t := base.on(d.byName[r.Name])
				d.ruleFor(t, b).describe(d, t, b)
				sorts = append(sorts, b)
			}
		}
	}
}
