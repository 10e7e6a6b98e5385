package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
)

// query is the check of one pod against one snapshot.
type query struct {
	*model
	pod      *v1.Pod
	priority int32
	needs    *needs.Pod
	// uses are the pod's claims.
	uses         []podclaims.Use
	deviceClaims []devices.Claim
	// requests are those that are compared with a node's allocatable resources.
	requests []request
	// selected and untolerated serve their own rules, and that of topology spread.
	selected    byClass[bool]
	untolerated byClass[[]v1.Taint]

	// everywhere is what holds for the pod on any node.
	everywhere findings
	filters    []filter
	// keepsTallies is set if the model is a cluster's own, and so serves further queries.
	keepsTallies bool
}

// A filter reports what one rule finds on a host that has a node. It runs for
// every node, so it should allocate only within what it passes to [findings.block].
type filter func(h *host, f *findings)

// allOf returns a filter that applies each of filters, or nil if there are none.
func allOf(filters []filter) filter {
	if len(filters) == 0 {
		return nil
	}
	return func(h *host, f *findings) {
		for _, filter := range filters {
			filter(h, f)
		}
	}
}

// builtInRules each return a filter, or nil if no node is worse than another.
func builtInRules() []func(*query) filter {
	return []func(*query) filter{
		checkCordon, checkTaints, checkNodeAffinity, checkResources, checkHostPorts,
		checkSpread, checkPodAffinity, checkPodAntiAffinity, checkAntiAffinityOfOthers,
		checkClaims, checkVolumeAffinity, checkVolumeZone, checkLateBinding,
		checkReadWriteOncePod, checkDisks, checkCSIDrivers, checkAttachLimits,
		checkDevices,
		noteUnmodelled,
	}
}

func newQuery(m *model, pod *v1.Pod, keepsTallies bool) *query {
	m.removePod(nameOf(pod))
	q := &query{model: m, keepsTallies: keepsTallies, pod: pod, priority: corev1helper.PodPriority(pod), needs: needs.Of(pod), uses: podclaims.Resolve(&m.objects, pod)}
	q.deviceClaims = m.claimsForDevices(pod, q.needs.Requests)
	keys, name := q.needs.SelectsBy()
	q.selected = askClasses(m, nodeset.Traits{Labels: keys, Name: name}, q.needs.Selects)
	q.untolerated = askClasses(m, nodeset.Traits{Taints: true}, q.needs.Untolerated)

	q.everywhere.describe = true
	q.requires(Nodes)
	for _, rule := range builtInRules() {
		if f := rule(q); f != nil {
			q.filters = append(q.filters, f)
		}
	}
	for _, rule := range m.rules {
		if check := m.checkOf(rule, pod); check != nil {
			q.filters = append(q.filters, check.filter)
		}
	}
	return q
}

// requires reports whether kind is complete. If not, no node can be said to fit.
func (q *query) requires(kind Kind) bool {
	if !q.isComplete(kind) {
		q.everywhere.skip(notRead(kind))
	}
	return q.isComplete(kind)
}

func notRead(kind Kind) string {
	if kind == Pods {
		return "running pods (not read)"
	}
	return string(kind) + " (not read)"
}

// byClass is an answer for each host, worked out once for each class of nodes.
type byClass[T any] struct {
	classAt []int32
	answers []T
}

func askClasses[T any](m *model, traits nodeset.Traits, question func(*v1.Node) T) byClass[T] {
	partition := m.index.By(traits)
	return byClass[T]{partition.ClassAt, nodeset.Ask(partition, question)}
}

func (b byClass[T]) on(h *host) T { return b.at(int(h.slot)) }

func (b byClass[T]) at(slot int) T { return b.answers[b.classAt[slot]] }

// findings gathers what the rules find on one node.
type findings struct {
	// describe asks for the blockers themselves, and not only for the distance.
	describe bool
	distance distance
	// forRoom is the part of distance that is due to a lack of resources.
	forRoom distance
	// isFirm is set if there is a blocker that no preemption removes.
	isFirm bool
	// fails is set if the scheduler, having found no other blocker, would meet an error here. That ends its attempt on all nodes.
	fails     bool
	blockers  []Blocker
	unchecked []string
}

// block records a blocker. It calls blocker only if a description is wanted.
func (f *findings) block(d distance, blocker func() Blocker) {
	f.distance += d
	f.isFirm = f.isFirm || d >= outOfUse
	if f.describe {
		f.blockers = append(f.blockers, blocker())
	}
}

// skip records that something applies, but was not checked.
func (f *findings) skip(what string) {
	if !slices.Contains(f.unchecked, what) {
		f.unchecked = append(f.unchecked, what)
	}
}

// judge replaces f's findings by those on h.
func (q *query) judge(h *host, f *findings) {
	f.fails, f.forRoom = false, 0
	f.distance, f.isFirm, f.unchecked = q.everywhere.distance, q.everywhere.isFirm, f.unchecked[:0]
	for _, filter := range q.filters {
		filter(h, f)
	}
}

// firstFit is like judge, but leaves a node at its first blocker or doubt.
func (q *query) firstFit(nodes []string) int {
	var f findings
	if f.distance = q.everywhere.distance; q.rankOf(&f) != rankFits {
		return -1
	}
	return slices.IndexFunc(nodes, func(name string) bool {
		h := q.hostNamed(name)
		f.distance, f.unchecked = 0, f.unchecked[:0]
		return h != nil && h.node != nil && !slices.ContainsFunc(q.filters, func(filter filter) bool {
			filter(h, &f)
			return q.rankOf(&f) != rankFits
		})
	})
}
