package explain

import (
	"slices"
)

// maxCauses bounds the root causes of one group.
const maxCauses = 4

// report gathers why a pod is stuck. What would place it is gathered in a [fixList].
type report struct {
	// causes has the main one first.
	causes     []RootCause
	findings   []string
	newNode    newNodeVerdict
	autoscaler *Autoscaler
	// hasTypo is whether the pod asks for a name that nothing has, and that no new node would.
	hasTypo bool
	// beyondModel is whether the scheduler gave a cause that the model cannot check.
	beyondModel bool
}

// addCause records a cause, unless it has one with that code and detail.
func (r *report) addCause(c RootCause) (added bool) {
	if slices.ContainsFunc(r.causes, func(other RootCause) bool { return other.Code == c.Code && other.Detail == c.Detail }) {
		return false
	}
	r.causes = append(r.causes, c)
	return true
}

func (r *report) hasCause(code Code) bool {
	return slices.ContainsFunc(r.causes, func(c RootCause) bool { return c.Code == code })
}

// found records a cause that the scheduler's message does not spell out, so it is a finding too.
func (r *report) found(code Code, detail, text string) {
	if r.addCause(RootCause{Code: code, Detail: detail, Text: text}) {
		r.note(text)
	}
}

// foundFirst is like found, for a cause that matters more than those which have been found.
func (r *report) foundFirst(code Code, detail, text string) {
	if r.addCause(RootCause{Code: code, Detail: detail, Text: text}) {
		last := len(r.causes) - 1
		r.causes = slices.Concat(r.causes[last:], r.causes[:last])
		r.note(text)
	}
}

// foundTypo is like found, for a misspelt name of a label, a taint or a resource.
func (r *report) foundTypo(code Code, detail, text string) {
	r.hasTypo = true
	r.found(code, detail, text)
}

// note records a finding, unless it has that one.
func (r *report) note(finding string) {
	if !slices.Contains(r.findings, finding) {
		r.findings = append(r.findings, finding)
	}
}

// dropFinding takes back a finding that a cause is about to repeat.
func (r *report) dropFinding(finding string) {
	r.findings = slices.DeleteFunc(r.findings, func(other string) bool { return other == finding })
}

// rootCause returns the main cause, with some of the others. There must be at least one.
func (r *report) rootCause() RootCause {
	main := r.causes[0]
	if len(r.causes) > 1 {
		main.Also = r.causes[1:min(len(r.causes), maxCauses)]
	}
	return main
}
