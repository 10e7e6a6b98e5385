package report

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
)

// Explanation is a released format: fields may be added, but not changed or removed.
type Explanation struct {
	NodesKnown bool    `json:"nodesKnown"`
	Items      []Group `json:"items"`
}

// Group is an [explain.Group], with its pods by name.
type Group struct {
	Namespace    string              `json:"namespace"`
	Workload     explain.Workload    `json:"workload"`
	Revision     string              `json:"revision,omitempty"`
	State        conditions.State    `json:"state"`
	Count        int                 `json:"count"`
	Missing      int                 `json:"missing,omitempty"`
	Pods         []string            `json:"pods"`
	Since        metav1.Time         `json:"since"`
	Message      string              `json:"message"`
	Causes       []explain.Cause     `json:"causes"`
	Requests     v1.ResourceList     `json:"requests"`
	RootCause    explain.RootCause   `json:"rootCause"`
	NewNodeHelps explain.Answer      `json:"newNodeHelps"`
	Findings     []string            `json:"findings"`
	NextStep     string              `json:"nextStep"`
	Fixes        []explain.Fix       `json:"fixes"`
	Autoscaler   *explain.Autoscaler `json:"autoscaler,omitempty"`
	Fit          *explain.Fit        `json:"fit"`
}

// NewGroups describes groups, in their order.
func NewGroups(groups []explain.Group) (items []Group) {
	for _, g := range groups {
		item := Group{
			Namespace: g.Namespace, Workload: g.Workload, Revision: g.Revision, State: g.State, Count: len(g.Pods), Missing: g.Missing,
			Pods: []string{}, Since: metav1.NewTime(g.Since), Message: g.Message, Causes: append([]explain.Cause{}, g.Causes...), Requests: g.Requests,
			RootCause: g.RootCause, NewNodeHelps: g.NewNodeHelps, Findings: append([]string{}, g.Findings...), NextStep: g.NextStep,
			Fixes: g.Fixes, Autoscaler: g.Autoscaler, Fit: g.Fit,
		}
		for _, pod := range g.Pods {
			item.Pods = append(item.Pods, pod.Name)
		}
		items = append(items, item)
	}
	return items
}

// Achievement says what a fix is known to achieve, or is "" if nothing.
func Achievement(fix explain.Fix) string {
	switch {
	case fix.Verified:
		return "verified"
	case fix.Of > 0:
		return fmt.Sprintf("places %d of %d", fix.Places, fix.Of)
	default:
		return ""
	}
}

// DescribeFix returns a fix's text, and in brackets its [Achievement].
func DescribeFix(fix explain.Fix) string {
	if achievement := Achievement(fix); achievement != "" {
		return fix.Text + " [" + achievement + "]"
	}
	return fix.Text
}

// FurtherSteps returns what is to be done by hand, less what the fix's text says already.
func FurtherSteps(fix explain.Fix) []string {
	said := strings.ToLower(fix.Text)
	return slices.DeleteFunc(slices.Clone(fix.Manual), func(step string) bool {
		if place, order, _ := strings.Cut(step, ", "); strings.HasPrefix(place, "In the pod template ") || strings.HasPrefix(place, "In the manifest ") {
			step = order // That place goes without saying.
		}
		return strings.Contains(said, strings.ToLower(strings.TrimSuffix(step, ".")))
	})
}
