package explain

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
)

// RootCause is what keeps a pod from the nodes that it was meant for.
type RootCause struct {
	Code Code `json:"code"`
	// Detail names the subject, if there is one: a resource, a taint's key, a label, a claim.
	Detail string `json:"detail"`
	// Text says it for people. Its wording may change.
	Text string `json:"text"`
	// Also has the further causes, if there are several. They have none of their own.
	Also []RootCause `json:"also,omitempty"`
}

// String returns each code with its detail, as in "UntoleratedTaint(spot), InsufficientResource(cpu)".
func (r RootCause) String() string {
	text := Cause{Code: r.Code, Detail: r.Detail}.String()
	for _, other := range r.Also {
		text += ", " + other.String()
	}
	return text
}

// maxCauses bounds the root causes of one group.
const maxCauses = 4

// diagnosis gathers what is found about one group's oldest pod.
type diagnosis struct {
	*survey
	group   *Group
	pod     *v1.Pod
	clauses []clause
	result  *fit.Result
	// meant has, by name, the nodes that the pod was meant for, once its slips are corrected.
	meant    []*v1.Node
	partners map[string]partners

	causes     []RootCause
	findings   []string
	candidates []candidate
	// ceiling is the most that may be said for a new node. It starts at Yes, and only falls.
	ceiling Answer
	// helpfulKind is whether a new node of some kind was found to take the pod as it is.
	helpfulKind bool
	// isMisspelt is whether the pod asks for a name that nothing has, and that no new node would.
	isMisspelt bool
	// beyondModel is whether the scheduler gave a cause that the model cannot check.
	beyondModel bool
}

// diagnose fills in all of g that follows from its oldest pod, and returns that pod's fit.
func (s *survey) diagnose(g *Group, pod *v1.Pod, clauses []clause) *fit.Result {
	d := &diagnosis{survey: s, group: g, pod: pod, clauses: clauses, result: s.cluster.Check(pod), ceiling: Yes}
	d.setMeant(d.result)
	switch {
	case g.State == conditions.Gated:
		d.explainGates()
	case d.explainProvisioning(), d.explainResourceClaims(), d.explainNomination():
	case len(clauses) == 0 && s.asIfRefused && len(s.nodes) > 0 && d.result.State() == fit.Blocked:
		d.explainRefusal()
	case len(clauses) == 0:
		d.explainSilence()
	default:
		d.explainRefusal()
	}
	d.conclude()
	return d.result
}

func (d *diagnosis) explainRefusal() {
	d.notePins()
	if len(d.nodes) > 0 && d.result.State() == fit.Blocked {
		d.addCausesBeyondModel()
		d.search()
	} else if !d.explainOutdated() {
		d.explainFromMessage()
	}
	d.offerNewerRevision()
	d.consultAutoscaler()
}

func (d *diagnosis) setMeant(result *fit.Result) {
	d.meant = slices.AppendSeq(d.meantBuffer[:0], result.MeantFor())
}

func (d *diagnosis) isMeantFor(node *v1.Node) bool {
	_, found := slices.BinarySearchFunc(d.meant, node, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return found
}

func (d *diagnosis) newTrial() trial { return trial{cluster: d.cluster, pod: d.pod} }

// addCause records a cause, unless it has one with that code and detail.
func (d *diagnosis) addCause(c RootCause) (added bool) {
	if slices.ContainsFunc(d.causes, func(other RootCause) bool { return other.Code == c.Code && other.Detail == c.Detail }) {
		return false
	}
	d.causes = append(d.causes, c)
	return true
}

func (d *diagnosis) hasCause(code Code) bool {
	return slices.ContainsFunc(d.causes, func(c RootCause) bool { return c.Code == code })
}

// found records a cause that the scheduler's message does not spell out, so it is a finding too.
func (d *diagnosis) found(code Code, detail, text string) {
	if d.addCause(RootCause{Code: code, Detail: detail, Text: text}) {
		d.note(text)
	}
}

func (d *diagnosis) foundSlip(code Code, detail, text string) {
	d.isMisspelt = true
	d.found(code, detail, text)
}

func (d *diagnosis) note(finding string) {
	if !slices.Contains(d.findings, finding) {
		d.findings = append(d.findings, finding)
	}
}

// advise offers a fix that was not tried in the model.
func (d *diagnosis) advise(action Action, c cost, text string) {
	d.candidates = append(d.candidates, newCandidate(step{action, c, text}))
}

func (d *diagnosis) ruleOutNewNode() { d.ceiling = No }

// ruleOutSameKind is for a fault that a new node of the pod's own kinds would share.
// A kind that was found to take the pod overrides it.
func (d *diagnosis) ruleOutSameKind() {
	if !d.helpfulKind {
		d.ruleOutNewNode()
	}
}

func (d *diagnosis) doubtNewNode() {
	if d.ceiling == Yes {
		d.ceiling = Unknown
	}
}

func (d *diagnosis) newNodeHelps() Answer {
	if d.ceiling == Yes && !d.helpfulKind {
		return Unknown
	}
	return d.ceiling
}

func (d *diagnosis) conclude() {
	g := d.group
	g.NewNodeHelps = d.newNodeHelps()
	g.RootCause = d.causes[0]
	if len(d.causes) > 1 {
		g.RootCause.Also = d.causes[1:min(len(d.causes), maxCauses)]
	}

	if g.NewNodeHelps == No {
		d.candidates = slices.DeleteFunc(d.candidates, func(c candidate) bool { return c.isOnly(AddNode) })
	}
	if slices.ContainsFunc(d.candidates, d.awaitsBoot) {
		d.candidates = slices.DeleteFunc(d.candidates, candidate.addsNode)
	}
	if len(d.candidates) == 0 {
		d.advise(OtherAction, costLastResort, "no change that was tried places the pod, so go through its blockers on each node")
	}
	for i := range d.candidates {
		d.candidates[i].Verified = d.candidates[i].Verified && !d.beyondModel
	}
	for _, c := range rankFixes(d.candidates) {
		g.Fixes = append(g.Fixes, c.Fix)
	}
	if g.Fixes[0].Change.Pod != nil && g.State != conditions.Gated && !d.asIfRefused {
		d.noteHowToChange()
	}
	g.NextStep, g.Findings = g.Fixes[0].Text, d.findings
}
