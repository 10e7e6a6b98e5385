package web

import (
	"fmt"
	"strings"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// This file shows a cause, a fix and an autoscaler's state, in the same way in every view.

// These bound the bytes of a fix's commands, in a list and elsewhere.
const (
	maxCommandsInRow = 2 << 10
	maxCommands      = 64 << 10
)

func describeCause(cause explain.RootCause) []*html.Node {
	return []*html.Node{element("b", "class", "cause")(text(cause.String())), text(": "), element("span", "class", "because")(text(cause.Text))}
}

// describeFix gives the steps in the order in which they are to be taken.
func describeFix(label string, fix explain.Fix, limit int) *html.Node {
	headline := element("p")(element("b")(text(label)), element("span", "class", "fix")(text(fix.Text)))
	if fix.Verified {
		add(headline, text(" "), element("span", "class", "badge good", "title", "In a simulation it got the whole workload running.")(text("verified")))
	}
	if fix.Of > 0 {
		add(headline, text(" "), element("span", "class", "badge soft")(text(fmt.Sprintf("places %d of %s", fix.Places, units.Count(fix.Of, "pod")))))
	}
	steps := element("ul", "class", "plain")()
	addBounded(steps, report.FurtherSteps(fix), func(step string) *html.Node { return element("li")(text("By hand: " + step)) })
	return element("div")(headline, steps, commandBox(fix.Commands, limit))
}

// commandBox shows all of some commands or none, since a part of them could do harm.
func commandBox(commands [][]string, limit int) *html.Node {
	lines := make([]string, len(commands))
	for i, command := range commands {
		lines[i] = escape.Command(command)
	}
	switch all := strings.Join(lines, "\n"); {
	case all == "":
		return nil
	case len(all) > maxCommands:
		return soft(text("The commands are too long for this page. The JSON has them."))
	case len(all) > limit:
		return soft(text("Open the workload for the commands."))
	default:
		return element("div", "class", "commands")(
			element("pre", "tabindex", "0")(source(all)), element("button", "type", "button", "class", "copy scripted")(text("Copy")),
		)
	}
}

func describeAutoscaler(a *explain.Autoscaler) *html.Node {
	mood, label := "soft", "not scaling up"
	switch a.State {
	case explain.ScalingUp:
		mood, label = "good", "scaling up"
	case explain.CanScaleUp:
		label = "can scale up"
	case explain.MayScaleUp:
		label = "may scale up"
	case explain.ScaleUpFailed:
		mood, label = "bad", "scale-up failed"
	}
	return element("span")(
		element("span", "class", "badge "+mood)(text(label)), text(" "), element("span", "class", "autoscaler")(text(a.Source+": "+a.Text)),
	)
}

// facts is a list of labelled things.
type facts struct{ *html.Node }

func newFacts() facts { return facts{element("dl")()} }

func (f facts) add(label string, content ...*html.Node) {
	add(f.Node, element("dt")(text(label)), element("dd")(content...))
}

// addAdvice adds the causes, the fixes and what the autoscaler does, which may be nil.
func (f facts) addAdvice(root explain.RootCause, fixes []explain.Fix, autoscaler *explain.Autoscaler) {
	for i, cause := range causesOf(root) {
		f.add([]string{"Cause", "And"}[min(i, 1)], describeCause(cause)...)
	}
	for i, fix := range fixes {
		f.add([]string{"Fix", "Or"}[min(i, 1)], describeFix("", fix, maxCommands))
	}
	if autoscaler != nil {
		f.add("Autoscaler", describeAutoscaler(autoscaler))
	}
}

// causesOf returns all root causes, the main one first, and none with others under it.
func causesOf(root explain.RootCause) []explain.RootCause {
	others := root.Also
	root.Also = nil
	return append([]explain.RootCause{root}, others...)
}
