package explain

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// boundProposal brings a container within the bound that refuses it. A limit that a LimitRange
// has given the container is changed there, and any other amount in the template.
func (t *target) boundProposal(bound *admission.BoundError) (proposal, bool) {
	template := t.template()
	if template == nil || workload.Container(template, bound.Container) == nil || (bound.Request == nil && bound.Limit == nil) {
		return proposal{}, false
	}
	name := bound.Resource
	if bound.LimitRange == "" { // The template would have been refused if the limit were its own.
		for _, item := range t.view.world.Server().LimitsIn(t.key.Namespace, v1.LimitTypeContainer) {
			most, isCapped := item.Max[name]
			if given, gives := item.Default[name]; gives && (!isCapped || bound.Limit.Cmp(most) <= 0) {
				text := fmt.Sprintf("raise the default %s limit of the LimitRange %s from %s to %s", name, item.In.Name, &given, bound.Limit)
				return newProposal(newStep(ChangeRequest, costUnblock, text).editing(func(e *edits) {
					put(&edited(e, item.In).Spec.Limits[item.Index].Default, name, *bound.Limit)
				})), true
			}
		}
	}
	before := &v1.Pod{Spec: *template}
	after := before.DeepCopy()
	resources := &workload.Container(&after.Spec, bound.Container).Resources
	var phrases []string
	if bound.Request != nil {
		put(&resources.Requests, name, *bound.Request)
		phrases = append(phrases, "request to "+bound.Request.String())
	}
	if bound.Limit != nil {
		put(&resources.Limits, name, *bound.Limit)
		phrases = append(phrases, "limit to "+bound.Limit.String())
	}
	s := newStep(ChangeRequest, costUnblock, fmt.Sprintf("in the container %s, set the %s %s", bound.Container, name, strings.Join(phrases, " and the ")))
	s.means = inPod
	return proposal{steps: []step{s}, podEdits: []podEdit{{before, after}}}, true
}
