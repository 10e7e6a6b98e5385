package web

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

// The page as a whole is tested in a browser, in the test module.

func textOf(node *html.Node) string {
	var all strings.Builder
	for part := range node.Descendants() {
		if part.Type == html.TextNode {
			all.WriteString(part.Data)
		}
	}
	return all.String()
}

func TestNodesNeededHasAllThatPlanSays(t *testing.T) {
	pods := func(name string) report.WorkloadPods {
		return report.WorkloadPods{Namespace: "shop", Workload: explain.Workload{Kind: "Job", Name: name}, Count: 2}
	}
	plan := &report.Plan{
		AtRisk:    3,
		Add:       []report.NewNodes{{Like: "node-a", Count: 1, Pods: 2, Workloads: []report.WorkloadPods{pods("added")}}},
		Coming:    []report.NewNodes{{Supplier: "karpenter", Count: 4, Pods: 2, Workloads: []report.WorkloadPods{pods("awaited")}}},
		Unplaced:  []report.Unplaced{{WorkloadPods: pods("huge"), Reason: "no node is large enough"}},
		Preempted: []report.Preempted{{WorkloadPods: pods("victim"), By: "Job/added"}},
	}
	shown := textOf((&page{answers: &answers.Answers{Plan: plan}}).nodesNeeded())
	for _, want := range []string{
		"about 3 pods", "1 like node-a, for 2 pods of Job/added in shop", "4 of karpenter, for 2 pods of Job/awaited in shop",
		"Job/huge in shop, 2 pods: no node is large enough", "Job/victim in shop, by Job/added",
	} {
		assert.Contains(t, shown, want)
	}
}

func TestCommandsAreShownWholeOrNotAtAll(t *testing.T) {
	patch := strings.Repeat("x", 2*maxCommandsInRow) + "; rm -rf ~\n"
	commands := [][]string{{"kubectl", "patch", patch}, {"kubectl", "delete", "pod/a"}}
	assert.Equal(t, "kubectl patch '"+strings.TrimSpace(patch)+"\\n'\nkubectl delete pod/a", textOf(commandBox(commands, maxCommands).FirstChild))
	assert.NotContains(t, textOf(commandBox(commands, maxCommandsInRow)), "kubectl")
}

func TestCountIsNotGreenWhileAPodAwaitsItsAnswers(t *testing.T) {
	p := &page{Overview: Overview{Synced: true}, answers: &answers.Answers{Model: mirror.Status{Phase: mirror.Current}}}
	isGreen := func() bool {
		return slices.Contains(p.tiles().FirstChild.FirstChild.Attr, html.Attribute{Key: "class", Val: "good"})
	}
	assert.True(t, isGreen())
	p.Others = 1
	assert.False(t, isGreen())
	assert.NotContains(t, p.summarize(nil), "No pod waits")
}
