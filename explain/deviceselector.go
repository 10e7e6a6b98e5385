package explain

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// valuesFor returns what all of a driver's devices have of the attributes that some requests select by.
func (view *clusterView) valuesFor(driver string, requests []devices.Request) devices.Values {
	values := devices.Values{}
	for _, r := range requests {
		values.Add(r, view.slicesOf(driver)...)
	}
	return values
}

// noteDeviceValues gives the values of all nodes, unless the blocker has those already.
func noteDeviceValues(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	_, requests := requestsBehind(t, b)
	if values := facts.view.valuesFor(b.Subject.Driver, requests); len(values) > 0 && !strings.HasSuffix(b.Detail, values.String()) {
		rep.note("on all nodes together, the devices have " + values.String())
	}
}

// theTerm captures the text of a string in CEL that has no escapes, or a name that follows a dot.
var theTerm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([^"\\]*)"|'([^'\\]*)'|\.(\w+)`) })

// correctDeviceSelector finds a term in a selector that nearly is the value of an attribute, or its name.
func correctDeviceSelector(facts *podFacts, rep *report, _ *fixList, t trial, b fit.Blocker) (trial, bool) {
	if b.Subject.Fault != fit.NoMatch && b.Subject.Fault != fit.Invalid {
		return t, false
	}
	claim, requests := requestsBehind(t, b)
	values, known := facts.view.valuesFor(b.Subject.Driver, requests), sets.New[string]()
	for some := range maps.Values(values) {
		known = known.Union(some)
	}
	for _, r := range requests {
		for _, expression := range devices.Expressions(r.Selectors) {
			for _, term := range theTerm().FindAllStringSubmatch(expression, -1) {
				written := term[1] + term[2] + term[3]
				intended, isNear := nearmiss.Of(written, maps.Keys(known))
				if !isNear || strings.ContainsAny(intended, `"'\`) {
					continue
				}
				corrected := strings.Replace(expression, term[0], strings.Replace(term[0], written, intended, 1), 1)
				next := withSelector(facts, t, claim, expression, corrected)
				if closest := next.check().Closest(1)[0]; !hasFault(closest, fit.NoMatch) && !hasFault(closest, fit.Invalid) {
					rep.foundTypo(DeviceClaim, b.Subject.Class, fmt.Sprintf("no device of the class %s matches %s; the devices have %s",
						b.Subject.Class, expression, values)+didYouMean(intended))
					return next, true
				}
			}
		}
	}
	return t, false
}

func hasFault(answer fit.NodeResult, fault fit.Fault) bool {
	return slices.ContainsFunc(answer.Blockers, func(b fit.Blocker) bool { return b.Code == fit.DeviceClaim && b.Subject.Fault == fault })
}

// withSelector replaces an expression in a claim. If that is from a template, it does so there, and in the claims of all the workload's waiting pods.
func withSelector(facts *podFacts, t trial, claim devices.Claim, from, to string) trial {
	replace := func(spec *resourcev1.ResourceClaimSpec) {
		for _, r := range slices.Concat((devices.Claim{ResourceClaim: &resourcev1.ResourceClaim{Spec: *spec}}).Requests()...) {
			for _, selector := range r.Selectors {
				if selector.CEL != nil && selector.CEL.Expression == from {
					selector.CEL.Expression = to
				}
			}
		}
	}
	objects := (*store.Store)(t.cluster.Objects())
	var changed []runtime.Object
	names := sets.New[string]()
	for _, pod := range slices.Concat([]*v1.Pod{t.pod}, facts.target.waiting()) {
		for _, other := range devices.ClaimsOf(objects, pod) {
			isSame := other.Template == claim.Template && (claim.Template != "" || other.Source == claim.Source)
			if isSame && other.Kind == devices.ClaimKind && other.ResourceClaim != nil && !other.IsAllocated() && !names.Has(other.Name) {
				names.Insert(other.Name)
				copied := other.DeepCopy()
				replace(&copied.Spec)
				changed = append(changed, copied)
			}
		}
	}
	order := fmt.Sprintf("create the ResourceClaim %s again with the selector %s", claim.Source, to)
	if template, exists := store.Get[*resourcev1.ResourceClaimTemplate](objects, t.pod.Namespace, claim.Template); exists {
		template = template.DeepCopy()
		replace(&template.Spec.Spec)
		changed = append(changed, template)
		order = fmt.Sprintf("create the ResourceClaimTemplate %s again with the selector %s, and then delete the pods that wait, so that they get new claims", claim.Template, to)
	}
	return t.setting(changed...).with(FixDevice, costTypo, order)
}

// failsOnDevices reports whether the scheduler's error is one that the model meets too, as for a selector that reads an attribute which the devices lack.
func failsOnDevices(facts *podFacts) bool {
	return facts.group.State == conditions.SchedulerError && facts.isBlockedEverywhere() && hasFault(facts.result.Closest(1)[0], fit.Invalid)
}
