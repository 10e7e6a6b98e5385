package report

import (
	"fmt"
	"slices"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// maxPlaces bounds the nodes or zones that a heading names.
const maxPlaces = 2

// Section is one finding for people to read: a heading, and a workload's cause with its fixes.
type Section struct {
	Heading string
	Group   Group
}

// WouldOrMay returns the verb for a finding that is sure, or that depends on chance.
func WouldOrMay(atRisk bool) string {
	if atRisk {
		return "may"
	}
	return "would"
}

// BlockedSections has one for each workload and obstacle, whatever the node.
func (r Scenario) BlockedSections() (sections []Section) {
	for blocked := r.Blocked; len(blocked) > 0; {
		first, nodes, pods, atRisk := blocked[0], []string{}, 0, true
		blocked = slices.DeleteFunc(slices.Clone(blocked), func(b Blocked) bool {
			if b.Namespace != first.Namespace || b.Workload != first.Workload || b.Code != first.Code {
				return false
			}
			nodes, pods, atRisk = append(nodes, b.Node), pods+b.Count, atRisk && b.AtRisk
			return true
		})
		heading := fmt.Sprintf("%s in %s %s block the drain of %s, with %s", first.Workload, first.Namespace, WouldOrMay(atRisk), units.ListFirst(nodes, maxPlaces), units.Count(pods, "pod"))
		cause := explain.RootCause{Code: first.Code, Text: first.Reason}
		sections = append(sections, Section{heading, Group{Namespace: first.Namespace, Workload: first.Workload, State: explain.NotCreated, RootCause: cause, Fixes: first.Fixes}})
	}
	return sections
}

// ShortageSections leaves out the pods that have no controller, since Lost names those.
func (r Scenario) ShortageSections() (sections []Section) {
	for _, s := range r.Explained {
		isLost := func(lost Lost) bool {
			return lost.Namespace == s.Namespace && lost.Workload == s.Workload && len(lost.Volumes) == 0
		}
		if slices.ContainsFunc(r.Lost, isLost) {
			continue
		}
		heading := fmt.Sprintf("%s in %s %s be %s short, with %d running", s.Workload, s.Namespace, WouldOrMay(s.AtRisk), units.Count(s.Count, "pod"), s.Running)
		if len(s.Where) > 0 {
			heading += ", in the turn of " + units.ListFirst(s.Where, maxPlaces)
		}
		sections = append(sections, Section{heading, s.Group})
	}
	return sections
}

// Describe says what is lost.
func (l Lost) Describe() string {
	if len(l.Volumes) > 0 {
		return "the data in the emptyDir " + units.List(l.Volumes)
	}
	return "the pod, which has no controller"
}
