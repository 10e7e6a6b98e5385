package sim

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// creator stands in for the controllers that replace the pods which a run removes.
type creator struct {
	run    *run
	maker  *forecaster
	ledger *admission.Ledger
	// due has the pods that may yet be replaced, and abandoned those that will not.
	due, abandoned []vacancy
}

// vacancy is a pod that has gone, and has no replacement.
type vacancy struct {
	old   fit.Occupant
	next  *successor
	cause Cause
	// refusal is for the cause Refused, and awaited for OutOfTurn.
	refusal error
	awaited string
}

func (v vacancy) isFinal() bool { return v.next.prototype == nil || v.cause == JobFails }

func newCreator(r *run) *creator {
	return &creator{run: r, maker: r.world.podMaker(r.forecast.server, r.session.Cluster()), ledger: r.forecast.ledger.Clone()}
}

// replace has a pod that has gone replaced, as soon as its controller and admission let that happen.
func (c *creator) replace(o fit.Occupant, next *successor) {
	v := c.vacate(o, next)
	if v.isFinal() {
		c.abandoned = append(c.abandoned, v)
	} else if pod := c.create(&v); pod == nil {
		c.due = append(c.due, v)
	} else {
		c.add(v, pod)
	}
}

func (c *creator) add(v vacancy, pod *v1.Pod) {
	if pod == v.next.prototype {
		c.run.session.AddLike(pod)
	} else {
		c.run.session.Add(pod)
	}
}

// replaceVictim is like replace, but returns the replacement if there is one at once.
func (c *creator) replaceVictim(o fit.Occupant) *v1.Pod {
	v := c.vacate(o, c.run.successors.of(o))
	var pod *v1.Pod
	if !v.isFinal() {
		pod = c.create(&v)
	}
	switch {
	case pod != nil && pod == v.next.prototype:
		return c.maker.replacementOf(o, v.next)
	case pod != nil, pack.IsExpendable(o):
	case v.isFinal():
		c.abandoned = append(c.abandoned, v)
	default:
		c.due = append(c.due, v)
	}
	return pod
}

// abandon is for a pod that has gone, and that its controller does not replace.
func (c *creator) abandon(o fit.Occupant, next *successor, cause Cause) {
	c.run.result.noteDeparture(o, next)
	c.abandoned = append(c.abandoned, vacancy{old: o, next: next, cause: cause})
}

// vacate books the end of a pod. One that stays terminating keeps its share of the quotas.
func (c *creator) vacate(o fit.Occupant, next *successor) vacancy {
	v := vacancy{old: o, next: next, cause: Unread}
	c.run.result.noteDeparture(o, v.next)
	switch key := KeyOf(o); {
	case o.OwnerKind == "":
		v.cause = NoController
	case c.run.result.Departures[key].Count > c.run.world.evictionsSurvivedBy(key):
		v.cause = JobFails
	}
	if c.maker.server.HasQuota(o.Namespace) && !o.Terminating {
		c.ledger.Release(v.next.chargeOfOld(o))
	}
	return v
}

func (next *successor) chargeOfOld(o fit.Occupant) admission.Charge {
	if next.old == nil {
		return leastCharge(o.Namespace, next.prototype, o.Requests())
	}
	return admission.PodCharge(next.old)
}

// createDue tries again for each pod that has not been replaced.
func (c *creator) createDue() {
	stillDue := c.due[:0]
	for _, v := range c.due {
		if pod := c.create(&v); pod != nil {
			c.add(v, pod)
		} else {
			stillDue = append(stillDue, v)
		}
	}
	c.due = stillDue
}

// create returns the replacement, which may be the prototype itself, or else nil and says in v why there is none.
func (c *creator) create(v *vacancy) *v1.Pod {
	if v.awaited = c.run.world.awaitedBy(v.old, c.run.session.Cluster()); v.awaited != "" && !c.run.IsForced {
		v.cause = OutOfTurn
		return nil
	}
	if v.refusal = c.admit(v.next); v.refusal != nil {
		v.cause = Refused
		return nil
	}
	// What keeps a pod from being ready may or may not do the same to its replacement.
	staysUnready := v.old.Unready && c.run.Seed != 0 && c.run.Seed%3 != 0
	if v.next.isShareable(v.old) && !staysUnready {
		return v.next.prototype
	}
	pod := c.maker.replacementOf(v.old, v.next)
	if staysUnready {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionFalse}}
	}
	return pod
}

// admit books a replacement in the quotas, or says why it is refused.
func (c *creator) admit(next *successor) error {
	if next.refusal != nil && !errors.Is(next.refusal, admission.ErrUnknown) {
		return next.refusal
	}
	if !c.maker.server.HasQuota(next.prototype.Namespace) {
		return nil
	}
	role := quotaRole(0)
	if c.run.RaisesQuotas {
		role = raisesQuota
	}
	return book(c.ledger, admission.PodCharge(next.prototype), role)
}

// awaitedBy returns the name of a pod that is not ready, and that an ordered StatefulSet waits for before it replaces o. It returns "" if there is none.
func (w *World) awaitedBy(o fit.Occupant, cluster *fit.Cluster) string {
	if o.OwnerKind != workload.StatefulSet {
		return ""
	}
	set, _ := w.Stored(KeyOf(o)).(*appsv1.StatefulSet)
	if set == nil || set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return ""
	}
	ordinal, _ := ordinalOf(set, o.Name)
	for lower := ordinal - 1; lower >= firstOrdinal(set); lower-- {
		name := fmt.Sprint(set.Name, "-", lower)
		if sibling, runs := cluster.Pod(types.NamespacedName{Namespace: o.Namespace, Name: name}); !runs || sibling.Unready || sibling.Terminating {
			return name
		}
	}
	return ""
}

// whyNotReplacedOnLostNode returns 0 for a pod that its controller replaces by itself.
func whyNotReplacedOnLostNode(o fit.Occupant, next *successor) Cause {
	switch old := next.old; {
	case o.OwnerKind == "":
		return 0
	case old != nil && outlastsItsNode(old):
		return NeverEvicted
	case o.OwnerKind == workload.StatefulSet:
		return NeverEnds
	default:
		return 0
	}
}

// outlastsItsNode reports whether a pod tolerates an unreachable node for ever. Of several tolerations, the first that matches counts.
func outlastsItsNode(pod *v1.Pod) bool {
	taint := v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}
	i := slices.IndexFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return needs.Matches(t, taint) })
	return i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds == nil
}
