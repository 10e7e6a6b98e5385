package explain

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// retryOrder is for a workload that admission would let in by now. A controller that has failed often waits up to 1000 seconds.
const retryOrder = "wait for its controller to try again, which it does within 17 minutes"

type refusalPatterns struct{ preamble, unstated, limitRange *regexp.Regexp }

var theRefusalPatterns = sync.OnceValue(func() refusalPatterns {
	return refusalPatterns{
		preamble:   regexp.MustCompile(`(?s)^.*?(?:" is forbidden: |Error creating(?: job)?: (?:\S+ "[^"]*" is forbidden: )?)`),
		unstated:   regexp.MustCompile(`failed quota: (\S+): must specify (.+)`),
		limitRange: regexp.MustCompile(` usage per (?:Container|Pod) |limit to request ratio per |must be less than or equal to \S+ limit`),
	}
})

// refusalReader explains a workload whose pods are refused. A controller may keep the message of its first
// failure while later ones have another reason, so the policies as they are now count for more than that.
type refusalReader struct {
	*target
	group *Group
	// said is the message, from the API server's words on.
	said string
	// next is the pod that the template makes, and refusal why that would be refused now. Both are nil if the template is not known.
	next    *v1.Pod
	refusal error
}

func explainRefusalToCreate(view *clusterView, r *refusal) {
	g := &r.Group
	reader := &refusalReader{target: newTarget(view, g, r.creator), group: g, said: theRefusalPatterns().preamble.ReplaceAllString(g.Message, "")}
	if reader.stored != nil && r.creator.Kind != cronJob {
		reader.next, reader.refusal = view.world.NextPod(r.creator)
	}
	g.RootCause = RootCause{Code: Admission, Text: "the API server refuses to create its pods: " + units.Quote(reader.said)}
	p := reader.read()
	p.isTried = p.isTried && view.knows(fit.Nodes) && view.knows(fit.Pods)
	c := newCompleter(reader.target, nil)
	best, isSound := c.complete(p, true)
	if !isSound {
		best = c.resultOf(attempt{proposal: p})
	}
	g.Findings = slices.Concat([]string{g.RootCause.Text}, g.Findings, best.findings)
	if best.proposal.has(RaiseQuota) {
		g.Findings = append(g.Findings, "once the quota is raised, its controller may take up to 17 minutes to try again")
	}
	g.Fixes, g.NextStep = []Fix{best.Fix}, best.Text
}

// read corrects the root cause, and returns the fix as far as the policies and the message tell.
func (r *refusalReader) read() proposal {
	patterns := theRefusalPatterns()
	exceeded, isExceeded := parseQuotaMessage(r.said)
	unstated := patterns.unstated.FindStringSubmatch(r.said)
	isOutOfBounds := patterns.limitRange.MatchString(r.said)
	knows := func(kind catalog.Kind) bool { return r.view.related.objects().IsWhole(kind, r.key.Namespace) }
	isCheckable := r.next != nil && !errors.Is(r.refusal, admission.ErrUnknown) &&
		((isOutOfBounds && knows(catalog.LimitRanges)) || (unstated != nil && knows(catalog.ResourceQuotas)))
	if isExceeded && r.next != nil && knows(catalog.ResourceQuotas) {
		isCheckable = !exceeded.exceedsTemplate(admission.PodCharge(r.next).Usage())
	}
	switch {
	case isCheckable && r.refusal != nil && !errors.Is(r.refusal, admission.ErrUnknown):
		return r.readPolicies()
	case isExceeded:
		p := r.readQuotaMessage(exceeded, knows(catalog.ResourceQuotas))
		return r.leavingQuotasToSimulator(p, isCheckable)
	case isCheckable:
		r.group.RootCause.Text = "the API server refused its pods, but the namespace's policies admit the next one now: " + units.Quote(r.said)
		return proposal{steps: []step{newStep(Wait, costWait, retryOrder)}, isTried: true}
	case unstated != nil:
		r.blameQuota(unstated[1])
		return newProposal(unstatedStep(unstated[1], unstated[2]))
	default:
		return newProposal(admissionRemedy(r.said))
	}
}

func (r *refusalReader) blameQuota(name string) {
	r.group.RootCause.Code, r.group.RootCause.Detail = Quota, name
}

// readPolicies is for a pod that admission is known to refuse now.
func (r *refusalReader) readPolicies() proposal {
	what := "pods"
	if d, isDeployment := r.stored.(*appsv1.Deployment); isDeployment && workload.ReplicaSetRefusal(d) != nil {
		what = "new ReplicaSet"
	}
	r.group.RootCause.Text = fmt.Sprintf("the API server refuses to create its %s: %s", what, r.refusal)
	if bound, isBound := errors.AsType[*admission.BoundError](r.refusal); isBound {
		if bound.LimitRange == "" {
			r.group.RootCause.Text += ", which is the default of a LimitRange"
		}
		if p, ok := r.boundProposal(bound); ok {
			p.isTried = true
			return p
		}
	}
	full, isQuota := errors.AsType[*admission.QuotaError](r.refusal)
	if !isQuota {
		return newProposal(newStep(ChangeRequest, costUnblock, "change the pod template so that it is admitted, or the policy that refuses it"))
	}
	r.blameQuota(full.Quota)
	if len(full.Unstated) > 0 {
		return newProposal(unstatedStep(full.Quota, units.List(full.Unstated)))
	}
	quota, _ := store.Get[*v1.ResourceQuota](r.view.related.objects(), r.key.Namespace, full.Quota)
	raise := raiseFor(quota, admission.PodCharge(r.next).Usage(), r.group.Missing)
	if what != "pods" {
		raise = raiseFor(quota, admission.ObjectCharge(catalog.ReplicaSets, r.key.Namespace).Usage(), 1)
	}
	r.noteDefaultLimits(raise)
	return r.leavingQuotasToSimulator(proposalToRaise(raise), true)
}

// noteDefaultLimits names a LimitRange whose default is what a quota counts.
func (r *refusalReader) noteDefaultLimits(raise admission.Raise) {
	for _, item := range r.view.world.Server().LimitsIn(r.key.Namespace, v1.LimitTypeContainer) {
		for _, name := range slices.Sorted(maps.Keys(item.Default)) {
			lacksLimit := func(c *v1.Container) bool { return !isListed(c.Resources.Limits, name) }
			if isListed(raise.Hard, "limits."+name) && slices.ContainsFunc(workload.Containers(r.template()), lacksLimit) {
				r.group.Findings = append(r.group.Findings, fmt.Sprintf("the %s limit of %s is the default of the LimitRange %s", name, new(item.Default[name]), item.In.Name))
			}
		}
	}
}

// readQuotaMessage takes from the message what one object needs, and from the quota, if that was read, what is left.
func (r *refusalReader) readQuotaMessage(m quotaMessage, knowsQuotas bool) proposal {
	r.blameQuota(m.quota)
	quota, exists := store.Get[*v1.ResourceQuota](r.view.related.objects(), r.key.Namespace, m.quota)
	if !knowsQuotas && !exists {
		r.group.Findings = append(r.group.Findings, "the quota itself was not read; these figures are from the first refusal, and other limits may come next")
		p := proposalToRaise(raiseFor(m.asQuota(r.key.Namespace), m.requested, r.group.Missing))
		return newProposal(newStep(RaiseQuota, costUnblock, p.steps[0].text)) // A patch could lower a limit that has been raised since.
	}
	each := v1.ResourceList{}
	if r.next != nil {
		maps.Copy(each, admission.PodCharge(r.next).Usage())
	}
	maps.Copy(each, m.requested)
	if !exists {
		r.group.RootCause.Text = "the ResourceQuota " + m.quota + " refused its pods, and has been deleted since"
		return newProposal(newStep(Wait, costWait, retryOrder))
	}
	switch next := raiseFor(quota, each, 1); {
	case len(next.Hard) == 0:
		r.group.RootCause.Text = "the ResourceQuota " + m.quota + " refused its pods, but has room for the next one now"
	case differ(next.Hard, raiseFor(m.asQuota(r.key.Namespace), m.requested, 1).Hard):
		r.group.RootCause.Text = "the API server refuses to create its pods: the ResourceQuota " + m.quota + " is now short of " + units.List(namesIn(next.Hard))
	}
	if raise := raiseFor(quota, each, r.group.Missing); len(raise.Hard) > 0 {
		return proposalToRaise(raise)
	}
	return newProposal(newStep(Wait, costWait, retryOrder))
}

func proposalToRaise(raise admission.Raise) proposal {
	if len(raise.Hard) == 0 { // The message could not be parsed.
		return newProposal(newStep(RaiseQuota, costUnblock, "raise the ResourceQuota "+raise.Quota.Name))
	}
	return newProposal(raiseStep(raise))
}

// leavingQuotasToSimulator replaces an estimate if there is a model, since a rollout needs less than one that only adds pods.
func (r *refusalReader) leavingQuotasToSimulator(estimate proposal, isCheckable bool) proposal {
	if !isCheckable || !r.view.knows(fit.Nodes) || !r.view.knows(fit.Pods) {
		return estimate
	}
	if workload.UsesClaims(r.stored) && !r.view.knows(fit.PersistentVolumeClaims) {
		return estimate
	}
	return proposal{steps: []step{newStep(Wait, costWait, retryOrder)}, isTried: true}
}

func unstatedStep(quota, names string) step {
	return newStep(ChangeRequest, costUnblock, "set what the ResourceQuota "+quota+" counts, in the pod template or by a LimitRange: "+names)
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
