package explain

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// NotCreated is the state of a [Group] that has no pods, because the API server refuses to create them.
const NotCreated conditions.State = "NotCreated"

// refusalLife is how long a FailedCreate Event is taken to hold. A controller that
// still fails tries again within 1000 seconds.
const refusalLife = 20 * time.Minute

// notCreated returns a group for each workload whose pods are refused.
func notCreated(s *clusterView) []Group {
	keys := s.related.workloadsShortOfPods()
	for key := range s.related.events {
		if s.related.workload(key.namespace, Workload{key.kind, key.name}) == nil && !s.related.isMissing(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b objectKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	})
	var groups []Group
	position := map[objectKey]int{}
	for _, key := range keys {
		g, refused := refusedGroup(s, key)
		if !refused {
			continue
		}
		top := objectKey{g.Workload.Kind, g.Namespace, g.Workload.Name}
		if i, seen := position[top]; seen {
			groups[i].Missing += g.Missing
			continue
		}
		position[top], groups = len(groups), append(groups, g)
	}
	for i := range groups {
		explainRefusalToCreate(&groups[i])
	}
	return groups
}

func refusedGroup(s *clusterView, key objectKey) (Group, bool) {
	w := Workload{key.kind, key.name}
	status := s.related.workload(key.namespace, w)
	isKnown := status != nil
	if !isKnown {
		status = &workloadStatus{missing: 1}
	}
	if key.kind == replicaSet {
		// A Deployment has the condition of its ReplicaSets, so those count only if it was not read.
		if dash := strings.LastIndex(key.name, "-"); !isKnown && dash > 0 && s.related.workload(key.namespace, Workload{deployment, key.name[:dash]}) != nil {
			return Group{}, false
		}
		if status.owner.Kind == deployment {
			w = status.owner
		}
		if w.Kind == deployment && s.related.workload(key.namespace, w) != nil {
			return Group{}, false
		}
	}
	refusal := status.refusal
	if hasCondition := key.kind == deployment || key.kind == replicaSet; !hasCondition || !isKnown {
		refusal = currentRefusal(s, key, status)
	}
	if refusal == nil || status.missing == 0 {
		return Group{}, false
	}
	g := Group{
		Namespace: key.namespace, Workload: s.related.topOf(key.namespace, w, refusal.first), State: NotCreated, Since: refusal.first,
		Message: refusal.message, Missing: int(status.missing), Requests: v1.ResourceList{}, NewNodeHelps: No,
		Template: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.namespace, Labels: status.labels}, Spec: v1.PodSpec{SchedulerName: status.scheduler}},
		Fit:      &Fit{State: fit.Unknown, Unchecked: []string{"everything, as the pods do not exist"}, Nodes: []fit.NodeResult{}},
	}
	if !isKnown {
		g.Findings = []string{fmt.Sprintf("this is from an Event of %s; the %s itself was not read", clockTime(refusal.last), key.kind)}
	}
	return g, true
}

// currentRefusal returns the latest FailedCreate Event, unless it is old, or a pod was made after it.
func currentRefusal(s *clusterView, key objectKey, status *workloadStatus) *event {
	if status.missing == 0 {
		return nil
	}
	events := s.related.eventsAbout(key.kind, &metav1.ObjectMeta{Namespace: key.namespace, Name: key.name, UID: status.uid})
	refusal := latest(events, failedCreate)
	if refusal == nil || s.clock.hasPassed(refusalLife, refusal.last) {
		return nil
	}
	for _, pod := range s.waiting {
		if pod.Namespace == key.namespace && WorkloadOf(pod) == (Workload{key.kind, key.name}) && pod.CreationTimestamp.After(refusal.last) {
			return nil
		}
	}
	for _, e := range events { // Each try may have an Event of its own.
		if e.first.Before(refusal.first) {
			refusal.first = e.first
		}
	}
	return refusal
}

type refusalPatterns struct{ preamble, exceeded, unspecified *regexp.Regexp }

var theRefusalPatterns = sync.OnceValue(func() refusalPatterns {
	return refusalPatterns{
		preamble:    regexp.MustCompile(`(?s)^.*?(?:" is forbidden: |Error creating(?: job)?: (?:\S+ "[^"]*" is forbidden: )?)`),
		exceeded:    regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)`),
		unspecified: regexp.MustCompile(`failed quota: (\S+): must specify (.+)`),
	}
})

func explainRefusalToCreate(g *Group) {
	patterns := theRefusalPatterns()
	said := patterns.preamble.ReplaceAllString(g.Message, "")
	g.RootCause = RootCause{Code: Admission, Text: "the API server refuses to create its pods: " + quoted(said)}
	remedy := admissionRemedy(said)
	if match := patterns.exceeded.FindStringSubmatch(said); match != nil {
		g.RootCause.Code, g.RootCause.Detail = Quota, match[1]
		remedy = step{action: RaiseQuota, text: describeRaise(match[1], g.Missing, match[2], match[3], match[4])}
	}
	if match := patterns.unspecified.FindStringSubmatch(said); match != nil {
		g.RootCause.Code, g.RootCause.Detail = Quota, match[1]
		remedy = step{action: ChangeRequest, text: "set what the ResourceQuota " + match[1] + " counts, in the pod template or by a LimitRange: " + match[2]}
	}
	g.Findings = slices.Insert(g.Findings, 0, g.RootCause.Text)
	g.Fixes = []Fix{newProposal(remedy).Fix}
	g.NextStep = g.Fixes[0].Text
}

// admissionRemedy goes by the words of the admission plugins.
func admissionRemedy(message string) step {
	says := func(words string) bool { return strings.Contains(message, words) }
	switch {
	case says(" usage per "), says("limit to request ratio per "):
		return step{action: ChangeRequest, text: "bring the requests and limits within the namespace's LimitRange, or widen that"}
	case says("insufficient quota to match"):
		return step{action: RaiseQuota, text: "create a ResourceQuota for that scope in the namespace, or use another priority class"}
	case says("violates PodSecurity"):
		return step{action: OtherAction, text: "set the securityContext that the message asks for, or lower the namespace's pod-security.kubernetes.io/enforce label"}
	case says("security context constraint"):
		return step{action: OtherAction, text: "bring the pod within a security context constraint that its ServiceAccount may use"}
	case says("error looking up service account"), says("no PriorityClass with name"), says("RuntimeClass") && says("not found"):
		return step{action: OtherAction, text: "create the object that the message names, or correct its name in the pod template"}
	case says("failed calling webhook"):
		return step{action: OtherAction, text: "repair the admission webhook that the message names"}
	default:
		return step{action: OtherAction, text: "change the pod template so that it is admitted, or the policy that refuses it"}
	}
}

// describeRaise is given the three lists of a quota's message, such as "cpu=1,memory=2Gi".
func describeRaise(quota string, missing int, requested, used, limited string) string {
	each, inUse, limits := parseAmounts(requested), parseAmounts(used), parseAmounts(limited)
	var raises []string
	for _, name := range slices.Sorted(maps.Keys(each)) {
		total := each[name]
		total.Mul(int64(missing))
		total.Add(inUse[name])
		raises = append(raises, fmt.Sprintf("%s from %s to %s", name, new(limits[name]), &total))
	}
	if len(raises) == 0 {
		return "raise the ResourceQuota " + quota
	}
	return fmt.Sprintf("in the ResourceQuota %s, raise %s, which allows for %s", quota, listOf(raises), units.Count(missing, "more pod"))
}

func parseAmounts(list string) map[string]resource.Quantity {
	amounts := map[string]resource.Quantity{}
	for item := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(item, "=")
		if amount, err := units.Parse(text); err == nil {
			amounts[name] = amount
		}
	}
	return amounts
}
