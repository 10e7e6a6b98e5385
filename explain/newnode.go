package explain

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// growth is the cluster as it would be with new nodes.
type growth struct {
	before *fit.Cluster
	kinds  []*newKind
	// kindOf is by the names of the nodes, both old and new.
	kindOf map[string]*newKind
	// withAll has a new node of every sound kind, so that one check covers them all.
	withAll *fit.Cluster
}

type newKind struct {
	fit.NodeKind
	// name is that of the new node. It has a space, which no real node's can.
	name string
	// isSound is false if no node of the kind works, so that a new one might not either.
	isSound bool
	// withOne has the new node of this kind alone. It is made when it is first needed.
	withOne *fit.Cluster
}

func newGrowth(cluster *fit.Cluster) *growth {
	g := &growth{before: cluster, kindOf: map[string]*newKind{}, withAll: cluster.Clone()}
	for i, kind := range cluster.NodeKinds() {
		k := &newKind{NodeKind: kind, name: fmt.Sprintf("new node %06d", i), isSound: slices.ContainsFunc(kind.Nodes, nodeset.IsWorthCopying)}
		g.kinds, g.kindOf[k.name] = append(g.kinds, k), k
		for _, node := range kind.Nodes {
			g.kindOf[node.Name] = k
		}
		k.isSound = k.isSound && g.withAll.AddNode(kind, k.name) == nil
	}
	return g
}

// modelFor returns a model that has the new node of a sound kind. New nodes of other
// kinds change nothing on it, except that they may be domains of a spread.
func (g *growth) modelFor(pod *v1.Pod, kind *newKind) *fit.Cluster {
	if len(needs.HardSpreads(&pod.Spec)) == 0 {
		return g.withAll
	}
	if kind.withOne == nil {
		kind.withOne = g.before.Clone()
		_ = kind.withOne.AddNode(kind.NodeKind, kind.name) // It was added to withAll.
	}
	return kind.withOne
}

func (d *diagnosis) onNewNode(t trial, kind *newKind) trial {
	like := kind.Nodes[0]
	t = t.at(d.growth().modelFor(t.pod, kind), kind.name, like)
	t.addition, t.like = &step{AddNode, costAddNode, "add a node like " + nodeset.DescribeKind(like)}, like.Name
	// Where the model cannot tell which zone would do, naming a kind would be a guess.
	switch {
	case d.hasUnreadVolume(t.pod):
		t.addition, t.like = &step{AddNode, costAddNode, "add a node in the zone of its volumes, unless they are local ones"}, ""
	case !d.knows(fit.Pods) && caresForZones(&t.pod.Spec):
		t.addition, t.like = &step{AddNode, costNewKind, "add a node in a domain that its spread and its pod affinity allow"}, ""
	}
	return t
}

func (s *survey) hasUnreadVolume(pod *v1.Pod) bool {
	return slices.ContainsFunc(s.claimsOf(pod), func(u claimUse) bool {
		if u.Claim == nil {
			return !s.knows(fit.PersistentVolumeClaims)
		}
		return u.Claim.Spec.VolumeName != "" && u.Volume == nil && !s.knows(fit.PersistentVolumes)
	})
}

// caresForZones reports whether other pods can rule out more than their own node.
func caresForZones(spec *v1.PodSpec) bool {
	isWide := func(term v1.PodAffinityTerm) bool { return term.TopologyKey != v1.LabelHostname }
	return len(needs.AffinityTerms(spec)) > 0 || slices.ContainsFunc(needs.AntiAffinityTerms(spec), isWide) ||
		slices.ContainsFunc(topologyKeys(spec, fit.TopologySpread), func(key *string) bool { return *key != v1.LabelHostname })
}

// offerNewNode offers a new node on which t needs no further step, if some kind has one.
func (d *diagnosis) offerNewNode(t trial) (offered bool) {
	if d.ceiling == No && len(t.steps) == 0 {
		return false
	}
	try := func(kind *newKind) bool {
		site := d.onNewNode(t, kind)
		answer := site.judge()
		if answer.State == fit.Blocked {
			return false
		}
		d.candidates = append(d.candidates, site.candidate(answer.State))
		if len(t.steps) == 0 {
			d.helpfulKind = answer.State == fit.Fits || d.isSureToFit(site)
		}
		return true
	}

	// The commonest kind among the pod's own nodes nearly always does, and spares a full check.
	g := d.growth()
	if i := slices.IndexFunc(g.kinds, func(k *newKind) bool { return k.isSound && d.isMeantFor(k.Nodes[0]) && isPlain(k.Nodes[0]) }); i >= 0 && try(g.kinds[i]) {
		return true
	}
	result := t.at(g.withAll, "", nil).check()
	var kinds []*newKind
	for _, node := range slices.AppendSeq(slices.Collect(result.Nodes(fit.Fits)), result.Nodes(fit.Unknown)) {
		if kind := g.kindOf[node.Name]; kind.name == node.Name {
			kinds = append(kinds, kind)
		}
	}
	slices.SortStableFunc(kinds, func(a, b *newKind) int {
		return cmp.Compare(nodeset.Specialness(a.Nodes[0]), nodeset.Specialness(b.Nodes[0]))
	})
	return slices.ContainsFunc(kinds[:min(len(kinds), maxExamined)], try)
}

func isPlain(node *v1.Node) bool { return nodeset.Specialness(node) == 0 }

// isSureToFit reports whether a new node takes the pod, though the model lacks
// something. An empty node is under any limit on volumes. And where the running pods
// were not read, the DaemonSets among them are taken to need half a node at most.
func (d *diagnosis) isSureToFit(site trial) bool {
	if slices.ContainsFunc(d.clauses, func(c clause) bool { return c.Code == VolumeLimit }) {
		return false
	}
	assumed := site.cluster.Clone()
	assumed.MarkComplete(fit.CSIDrivers, fit.CSINodes, fit.VolumeAttachments, fit.StorageClasses)
	if !d.knows(fit.Pods) {
		if d.dependsOnOtherPods() || !leavesHalf(site.pod, site.origin) {
			return false
		}
		assumed.MarkComplete(fit.Pods)
	}
	answer, _ := assumed.Check(site.pod).Node(site.node)
	return answer.State == fit.Fits
}

func (d *diagnosis) dependsOnOtherPods() bool {
	spec := &d.pod.Spec
	isAboutPods := func(c clause) bool { return c.Code == PodAffinity || c.Code == PodAntiAffinity || c.Code == HostPort }
	return len(needs.HardSpreads(spec))+len(needs.AffinityTerms(spec))+len(needs.AntiAffinityTerms(spec))+len(needs.HostPorts(spec)) > 0 || slices.ContainsFunc(d.clauses, isAboutPods)
}

func leavesHalf(pod *v1.Pod, node *v1.Node) bool {
	requests := needs.Requests(pod)
	return !slices.ContainsFunc([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}, func(name v1.ResourceName) bool {
		left := units.Minus(node.Status.Allocatable[name], requests[name])
		return left.Cmp(requests[name]) < 0
	})
}

// newSites returns base on the new nodes that come nearest to taking it: one like the
// closest node, and one like the largest in each resource that the closest lacks.
func (d *diagnosis) newSites(base trial, closest fit.NodeResult) []trial {
	if len(pinsOf(base.pod)) > 0 {
		return nil
	}
	origins := []*v1.Node{d.byName[closest.Name]}
	for _, b := range closest.Blockers {
		if b.Code == fit.InsufficientResource {
			origins = append(origins, d.supplyOf(v1.ResourceName(b.Detail)).largest)
		}
	}
	var sites []trial
	for _, origin := range origins {
		kind := d.growth().kindOf[origin.Name]
		if kind.isSound && len(sites) < maxSites && !slices.ContainsFunc(sites, func(t trial) bool { return t.node == kind.name }) {
			sites = append(sites, d.onNewNode(base, kind))
		}
	}
	return sites
}
