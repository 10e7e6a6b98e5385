package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

func TestListOptions(t *testing.T) {
	for options, want := range map[string]string{
		"--state reset,Gated -o name":                                                       "batch/gated\nbatch/reset\n",
		"--state Reset --no-headers":                                                        "batch   reset   Reset   3h    false   TooManyPods\n",
		"-n batch --sort-by .name -o custom-columns=N:.name,S:state":                        "N              S\nnominated      Nominated\nodd\\u001b[2J   Unschedulable\nreset          Reset\n",
		"-n batch --sort-by={.metadata.name} -o name":                                       "batch/nominated\nbatch/odd\\u001b[2J\n",
		"-n shop --sort-by .workload.kind -o jsonpath={.items[*].workload.kind}":            "Deployment Deployment Job StatefulSet",
		"--state Gated --no-headers -o custom-columns=A:.reason,B:.causes[0].code":          "SchedulingGated   <none>\n",
		"-l app=odd --no-headers -o custom-columns=A:.metadata.labels.app,B:.since":         "odd   2026-12-25T06:58:00Z\n",
		`-l app=odd -o jsonpath={.items[0].message}{"\n"}`:                                  `\u001b]0;title\u0007\u000d\nnext\u0009line \u009b31m\u007f \u202e` + "\n",
		`--all-states -o jsonpath={.items[?(@.state=="Reset")].lastTransitionTime}`:         "2026-12-25T06:50:00Z",
		"-n empty -o jsonpath={.items[*].name}":                                             "",
		"-n batch --all-states --sort-by .causes[0].nodes -o jsonpath={.items[-1:].reason}": "Unschedulable",
	} {
		code, stdout, stderr := execute(t, "list "+options+dumps)
		require.Zero(t, code, "%s: %s", options, stderr)
		assert.Equal(t, want, stdout, options)
	}
}

func TestPathsReachEveryFieldOfTheJSON(t *testing.T) {
	_, stdout, _ := execute(t, "list -o json"+dumps)
	for line := range strings.Lines(stdout) {
		if field, _, isField := strings.Cut(strings.TrimLeft(line, ` "`), `":`); isField && field != "items" {
			assert.Contains(t, fieldNamesOf[*addressable]().all, field)
		}
	}
}

func TestItemsEncodedOneByOneGiveTheSameText(t *testing.T) {
	_, stdout, _ := execute(t, "list --all-states -o json"+dumps)
	var list report.List
	require.NoError(t, json.Unmarshal([]byte(stdout), &list))
	list.Items[0].Message = "two\n\nitems: []\nparagraphs\n\n"
	pass := passReport{DryRun: true, Items: []passItem{{Name: "a"}, {Name: "b", Detail: "ends in\nbreaks\n\n"}, {Name: "c"}}}
	for _, f := range []format{formatJSON, formatYAML} {
		for _, pair := range [][2]document{
			{whole(list), listed(report.List{Items: []report.Pod{}}, list.Items)},
			{whole(pass), listed(passReport{DryRun: true, Items: []passItem{}}, pass.Items)},
			{whole(report.Explanation{Items: make([]report.Group, 2)}), listed(report.Explanation{Items: []report.Group{}}, make([]report.Group, 2))},
		} {
			var atOnce, oneByOne strings.Builder
			require.NoError(t, pair[0](&atOnce, f))
			require.NoError(t, pair[1](&oneByOne, f))
			assert.Equal(t, atOnce.String(), oneByOne.String())
		}
	}
}
