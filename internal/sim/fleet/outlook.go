package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Prospect says whether some pods will get their nodes.
type Prospect int

// The prospects.
const (
	// Silent means that no autoscaler has a say, as for pods that need no node, or that none would help.
	Silent Prospect = iota
	// Coming means that nodes for all of them are on their way.
	Coming
	// Can means that an autoscaler is known to make nodes that take them, and has room for enough of those.
	Can
	// May means that it depends on machine types that are not known.
	May
	// Cannot means that some of them will get no node.
	Cannot
)

// Outlook is what the autoscalers will do for the pods of a workload.
type Outlook struct {
	Prospect Prospect
	Source   string
	// Text has no capital and no full stop.
	Text string
	// Obstacle is set for Cannot. For May it is what would be in the way if the unknown types do not help.
	Obstacle *Obstacle
	// Coming has the nodes that are on their way for some of the pods.
	Coming []Arrival
	// Pools has the NodePools that the pods may use, and AtZero the names of the node groups that they may.
	Pools  []*Pool
	AtZero []string
	// Candidate names the NodePools that may have a node for them, if nothing is known to be in the way.
	Candidate string

	// comingText is the start of Text if nodes are coming for only some of the pods.
	comingText string
}

// WithoutGroupsAtZero returns the outlook for pods that Cluster Autoscaler has declined, which shows that no group at size zero takes them.
func (o Outlook) WithoutGroupsAtZero() Outlook {
	if len(o.AtZero) > 0 && o.Obstacle != nil {
		o.Prospect, o.Text, o.AtZero = Cannot, o.comingText+o.Obstacle.Text, nil
	}
	return o
}

// Outlook takes some of the forecast's pods that ask for the same.
func (fc *Forecast) Outlook(pods []*v1.Pod) Outlook {
	var o Outlook
	var left []*v1.Pod
	var supplied []fit.NodeKind
	onArrivals, awaited := 0, map[int]bool{}
	for _, pod := range pods {
		switch place, isPlaced := fc.places[pod]; {
		case !isPlaced:
			left = append(left, pod)
		case place.Arrival >= 0:
			if onArrivals++; !awaited[place.Arrival] {
				awaited[place.Arrival], o.Coming = true, append(o.Coming, fc.Awaited[place.Arrival])
			}
		case place.ThanksTo >= 0:
			supplied = append(supplied, fc.kinds[place.ThanksTo])
		}
	}
	pod := slices.Concat(left, pods)[0]
	for _, m := range fc.Matches(pod) {
		if m.IsWhole() {
			o.Pools = append(o.Pools, m.Pool)
		}
	}
	switch {
	case len(left)+len(supplied) > 0 && len(fc.world.Cluster().Check(pod).OnAnyNewNode()) == 0:
		fc.judge(&o, pod, len(left), supplied)
	case len(left) == 0 && onArrivals > 0 && o.Coming[0].from != nil:
		o.Prospect, o.Source, o.Text = Coming, o.Coming[0].from.source(), describeComing(o.Coming)
		return o
	}
	if onArrivals > 0 && o.Prospect != Silent {
		o.comingText = fmt.Sprintf("%s, for %d of the %d pods; for the rest, ", describeComing(o.Coming), onArrivals, len(pods))
		o.Text = o.comingText + o.Text
	}
	return o
}

func describeComing(arrivals []Arrival) string {
	var names, suppliers []string
	for _, a := range arrivals {
		if a.Name != "" {
			names = append(names, a.Name)
		}
		if a.Supplier != "" && !slices.Contains(suppliers, a.Supplier) {
			suppliers = append(suppliers, a.Supplier)
		}
	}
	text := "a node is on its way"
	if len(arrivals) > 1 {
		text = fmt.Sprintf("%d nodes are on their way", len(arrivals))
	}
	if len(suppliers) > 0 {
		text += " from " + units.List(suppliers)
	}
	if len(names) > 0 {
		text += " (" + units.ListFirst(names, maxNamed) + ")"
	}
	return text
}

// maxNamed bounds the names in one sentence.
const maxNamed = 3

func (o *Outlook) cannot(source string, obstacle *Obstacle) {
	o.Prospect, o.Source, o.Obstacle, o.Text = Cannot, source, obstacle, obstacle.Text
}

// judge is for pods that need nodes which have not been asked for. left counts those that the forecast has none for.
func (fc *Forecast) judge(o *Outlook, pod *v1.Pod, left int, supplied []fit.NodeKind) {
	isKarpenters := len(o.Pools) > 0 || fc.status == nil || (len(fc.pools) > 0 && fc.hasStopped())
	if !isKarpenters {
		if obstacle := fc.whyNoGroupGrows(pod); obstacle != nil {
			o.cannot(autoscaler.ClusterAutoscaler, obstacle)
			return
		}
	}
	// Karpenter counts on such a node, and so asks for no other.
	if i := slices.IndexFunc(fc.allArrivals(), func(a Arrival) bool { return a.wouldTake(needs.Of(pod)) }); i >= 0 {
		o.cannot(autoscaler.Karpenter, fc.allArrivals()[i].trouble)
		return
	}
	switch {
	case left == 0:
		s := fc.supplierFor(supplied[0].Nodes[0])
		o.Prospect, o.Source, o.Text = Can, s.source(), fmt.Sprintf("%s can add nodes like %s", s, nodeset.DescribeKind(supplied[0].Nodes[0]))
	case !isKarpenters:
		fc.judgeGroups(o, pod)
	case len(o.Pools) > 0:
		fc.judgePools(o, pod, left)
	case len(fc.pools) > 0:
		o.cannot(autoscaler.Karpenter, mismatchOf(fc.Matches(pod)[0]))
	case fc.knowsPools:
		o.cannot(autoscaler.Karpenter, &Obstacle{Trouble: Unsuited, Text: "Karpenter's CRDs are installed, but no NodePool exists", Remedy: "create a NodePool that the pod can use"})
	}
}

func (fc *Forecast) judgePools(o *Outlook, pod *v1.Pod, left int) {
	if skew := fc.skewAgainst(pod); skew != nil {
		o.cannot(autoscaler.Karpenter, skew)
		return
	}
	var open []string
	var certain, possible *Obstacle
	for _, p := range o.Pools {
		switch obstacle, isCertain := fc.obstacleTo(p, pod, left, len(o.Pools) == 1); {
		case obstacle == nil:
			open = append(open, p.Name)
		case isCertain:
			certain = cmp.Or(certain, obstacle)
		default:
			possible = cmp.Or(possible, obstacle)
		}
	}
	o.Prospect, o.Source = May, autoscaler.Karpenter
	switch {
	case len(open) > 0:
		if o.Candidate = "the NodePool " + open[0]; len(open) > 1 {
			o.Candidate = "one of the NodePools " + units.ListFirst(open, maxNamed)
		}
		o.Text = o.Candidate + " may have an instance type that takes the pod, which cannot be known before it has launched one"
	case possible != nil:
		o.Obstacle, o.Text = possible, possible.Text+", so it depends on whether a small enough instance type takes the pod"
	default:
		o.cannot(autoscaler.Karpenter, certain)
	}
}

// obstacleTo returns what keeps a pool from adding nodes for some pods that are left. Unless that is certain, it may be nil.
func (fc *Forecast) obstacleTo(p *Pool, pod *v1.Pod, left int, isOnlyPool bool) (_ *Obstacle, isCertain bool) {
	if fault := p.fault(); fault != nil {
		return fault, true
	}
	spent, needed := p.chargeOf(fc.partOf(p, fc.added)), 1
	if isOnlyPool {
		needed = left
	}
	least := p.exceededBy(sum(spent, p.leastChargeFor(pod, needed)), false)
	if additions, helps := fc.needsOf(p, pod); helps && p.obstacle(additions) != nil {
		return p.obstacle(additions), least != nil
	}
	// Machine types come in sizes that double, so this much leaves room for one that is large enough.
	charge := p.leastChargeFor(pod, left)
	ample := sum(charge, charge)
	for name := range ample {
		if name != v1.ResourceCPU && name != v1.ResourceMemory {
			ample[name] = charge[name]
		}
	}
	return p.exceededBy(sum(spent, ample), false), least != nil
}

func mismatchOf(m Match) *Obstacle {
	o := &Obstacle{Trouble: Unsuited, Text: "no NodePool makes a node for the pod; the closest, " + m.Pool.Name + ", "}
	if len(m.Unmet) == 0 {
		o.Text += "has the taint " + m.Untolerated[0].ToString()
		o.Remedy = "add a NodePool that has no taint which the pod does not tolerate"
		return o
	}
	u := m.Unmet[0]
	asked := needs.Describe(u.Asked)
	if u.Claim != "" {
		asked += ", for the volume of the claim " + u.Claim
	}
	if len(u.Allowed) == 0 {
		o.Text += "does not set the label " + u.Asked.Key
		o.Remedy = "add a NodePool whose nodes match " + asked
		return o
	}
	var allowed []string
	for _, r := range u.Allowed {
		allowed = append(allowed, needs.Describe(r))
	}
	o.Text += "requires " + strings.Join(allowed, " and ") + ", and the pod needs " + asked
	o.Remedy = "add a NodePool whose nodes match " + asked
	if isWellKnown(u.Asked.Key) {
		o.Remedy = fmt.Sprintf("widen the requirement %s of %s to allow %s, if all of its pods can run on such nodes; or else add a NodePool for them",
			u.Allowed[0].Key, m.Pool, needs.Describe(u.Asked))
	}
	return o
}

func (fc *Forecast) judgeGroups(o *Outlook, pod *v1.Pod) {
	var obstacle *Obstacle
	for _, g := range fc.groups {
		if additions, helps := fc.needsOf(g, pod); helps && obstacle == nil {
			obstacle = g.obstacle(additions)
		}
	}
	var failed *Obstacle
	for _, g := range fc.groupsAtZero(pod) {
		if own := g.obstacle([]sim.Addition{{Count: 1}}); own != nil {
			failed = own
		} else if !slices.ContainsFunc(fc.kinds, func(kind fit.NodeKind) bool { return fc.supplierFor(kind.Nodes[0]) == g }) {
			o.AtZero = append(o.AtZero, autoscaler.ShortName(g.Name))
		}
	}
	switch {
	case len(o.AtZero) > 0:
		o.Prospect, o.Source, o.Obstacle = May, autoscaler.ClusterAutoscaler, obstacle
		o.Text = "it has node groups at size zero, whose nodes are not known, and may take the pod: " + units.ListFirst(o.AtZero, maxNamed)
		if obstacle != nil {
			o.Text = obstacle.Text + "; but " + o.Text
		}
	case obstacle != nil:
		o.cannot(autoscaler.ClusterAutoscaler, obstacle)
	case failed != nil:
		o.Prospect, o.Source, o.Obstacle = May, autoscaler.ClusterAutoscaler, failed
		o.Text = "only a node group at size zero may take the pod, and " + failed.Text
	}
}
