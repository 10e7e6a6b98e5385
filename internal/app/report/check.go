package report

import (
	"fmt"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// Check is a released format: fields may be added, but not changed or removed.
type Check struct {
	Items   []Risk    `json:"items"`
	Room    []Room    `json:"room"`
	Skipped []Skipped `json:"skipped"`
	Unknown []string  `json:"unknown"`
	Assumed []string  `json:"assumed"`
}

// Risk is a [scenario.Item].
type Risk struct {
	Check        scenario.Check      `json:"check"`
	Namespace    string              `json:"namespace"`
	Workload     explain.Workload    `json:"workload"`
	Where        []string            `json:"where"`
	Count        int                 `json:"count"`
	Running      int                 `json:"running"`
	AtRisk       bool                `json:"atRisk"`
	Code         explain.Code        `json:"code"`
	Reason       string              `json:"reason"`
	NewNodeHelps explain.Answer      `json:"newNodeHelps"`
	Autoscaler   *explain.Autoscaler `json:"autoscaler,omitempty"`
	Fixes        []explain.Fix       `json:"fixes"`
}

// Room is a [scenario.Room].
type Room struct {
	Namespace  string           `json:"namespace"`
	Workload   explain.Workload `json:"workload"`
	Replicas   int              `json:"replicas"`
	More       int              `json:"more"`
	Preempting int              `json:"preempting,omitempty"`
	AtLeast    bool             `json:"atLeast,omitempty"`
}

// Describe says for how many more replicas there is room.
func (r Room) Describe() string {
	more := fmt.Sprint(r.More, " more")
	if r.AtLeast {
		more = "at least " + more
	}
	if r.Preempting > 0 {
		more += fmt.Sprintf(", %d of them by preemption", r.Preempting)
	}
	return more
}

// Skipped is a check that means nothing in the cluster.
type Skipped struct {
	Check  scenario.Check `json:"check"`
	Reason string         `json:"reason"`
}

// NewCheck describes a report.
func NewCheck(report *scenario.Report) Check {
	r := Check{Items: []Risk{}, Room: []Room{}, Skipped: []Skipped{}, Unknown: append([]string{}, report.Unknown...), Assumed: append([]string{}, report.Assumed...)}
	for _, item := range report.Items {
		reasons := []string{item.RootCause.Text}
		for _, other := range item.RootCause.Also {
			reasons = append(reasons, other.Text)
		}
		r.Items = append(r.Items, Risk{
			Check: item.Check, Namespace: item.Namespace, Workload: podsOf(item.Workload, 0).Workload, Where: append([]string{}, item.Where...),
			Count: item.Count, Running: item.Running, AtRisk: item.AtRisk, Code: item.RootCause.Code, Reason: strings.Join(reasons, "; and "),
			NewNodeHelps: item.NewNodeHelps, Autoscaler: item.Autoscaler, Fixes: item.Fixes,
		})
	}
	for _, room := range report.Room {
		r.Room = append(r.Room, Room{room.Namespace, podsOf(room.Workload, 0).Workload, room.Replicas, room.More, room.Preempting, room.IsLowerBound})
	}
	for _, check := range scenario.Checks() {
		if why := report.Skipped[check]; why != "" {
			r.Skipped = append(r.Skipped, Skipped{check, why})
		}
	}
	return r
}

// SummarizeCheck says in one line how many workloads fail.
func SummarizeCheck(report *scenario.Report) string {
	failing, unchecked := map[scenario.Workload]bool{}, map[scenario.Workload]bool{}
	for _, item := range report.Items {
		if item.RootCause.Code == scenario.NotChecked {
			unchecked[item.Workload] = true
		} else {
			failing[item.Workload] = true
		}
	}
	all := units.Count(report.Workloads, "workload")
	switch {
	case len(failing) > 0:
		return fmt.Sprintf("Not safe: %d of %s may be left short, or block a drain.", len(failing), all)
	case len(unchecked) > 0:
		return fmt.Sprintf("Unknown: %d of %s could not be checked.", len(unchecked), all)
	case len(report.Unknown) > 0:
		return fmt.Sprintf("Unknown: nothing was found to break for %s, but %s.", all, report.Unknown[0])
	case report.Workloads == 0:
		return "Nothing was checked: no selected workload has a running pod."
	default:
		return fmt.Sprintf("Safe: no check fails for %s.", all)
	}
}
