package web

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/html"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

// This file says how far the page may be trusted: how old it is, and what the monitor cannot see.

// isOutdated reports whether the page is from before an outage.
func (p *page) isOutdated() bool { return p.Outage.Cause != "" || p.Freshness == answers.Outdated }

// warnings stay in view. The script shows the last two. While any is shown, the style sheet lets nothing be green.
func (p *page) warnings() *html.Node {
	warning := func(id, headline, rest string) *html.Node {
		return element("p", "id", id, "class", "notice alarm", "hidden", "")(element("b")(text(headline)), text(" "+rest))
	}
	return element("div", "id", "warnings", "role", "alert")(
		element("div", "id", "contact")(p.outageNotice()),
		warning("offline", "The monitor does not answer.", "This is the last page that it sent."),
		warning("paused", "Paused.", "This page is not being refreshed."),
	)
}

func (p *page) outageNotice() *html.Node {
	const headline = "This page is not current."
	switch since := p.Outage.Since; {
	case !p.isOutdated():
		return nil
	case p.Outage.Cause == "":
		return notice("outage", "alarm", headline, "The API server is back, and the monitor is catching up.")
	case since.IsZero():
		return notice("outage", "alarm", headline, p.Outage.Cause+" No pods have been read since the monitor started.")
	default:
		return notice("outage", "alarm", headline, fmt.Sprintf("%s The last contact was %s, at %s.", p.Outage.Cause, p.ago(since), units.ClockTime(since)))
	}
}

func notice(id, class, headline, rest string) *html.Node {
	return element("p", "id", id, "class", "notice "+class)(element("b")(text(headline)), text(" "+rest))
}

// modelNotice says what the answers lack, if anything.
func (p *page) modelNotice() *html.Node {
	const messagesOnly = "These answers rest on the scheduler's messages alone."
	if p.answers == nil {
		return nil
	}
	model, blind := p.answers.Model, ""
	if !p.answers.SeesRefusals() {
		blind = " It cannot see pods that the API server refuses to create, as for a quota."
	}
	unread := fmt.Sprintf("The monitor cannot list and watch %s: %s.", strings.Join(model.Unread, ", "), inPlainWords(model.Err))
	switch model.Phase {
	case mirror.Current:
		if p.watchesNothing() {
			return notice("model", "alarm", "The namespace "+p.Selection.Namespace+" does not exist.", "Check the monitor's -n.")
		}
		return nil
	case mirror.Loading:
		return notice("model", "", messagesOnly, "The monitor is still reading the cluster."+blind)
	case mirror.Partial:
		return notice("model", "alarm", "Some answers are unknown.", unread+blind)
	case mirror.Unusable:
		return notice("model", "alarm", messagesOnly, unread+blind)
	default:
		return notice("model", "", messagesOnly, "Without --fit, the monitor cannot find root causes."+blind)
	}
}

// watchesNothing reports whether the selection is of a namespace that is known not to exist.
func (p *page) watchesNothing() bool {
	return p.Selection.Namespace != "" && p.lacksNamespace(p.Selection.Namespace)
}

// inPlainWords leaves the error itself, with its URL, to the log.
func inPlainWords(err error) string {
	switch {
	case feed.IsDenied(err):
		return "its role does not allow that"
	case apierrors.IsNotFound(err):
		return "the API server does not serve them"
	default:
		return "the requests fail, and its log says why"
	}
}

// hasModel reports whether the answers rest on more than the messages.
func (p *page) hasModel() bool { return p.answers.Model.Phase.HasModel() }

// freshness says what moment the answers describe. It gives a time of day and not an age, so it stays true on a page that is paused.
func (p *page) freshness() string {
	switch {
	case p.isOutdated():
		return p.asOf(p.answers.At)
	case p.Freshness == answers.Lagging:
		return p.asOf(p.answers.At) + " Later changes are not shown yet."
	default:
		return p.asOf(p.Now)
	}
}

func (p *page) asOf(t time.Time) string {
	if !p.isOutdated() {
		return "As of " + units.ClockTime(t) + "."
	}
	if lost := p.Outage.Since; !lost.IsZero() && lost.Before(t) {
		t = lost
	}
	return "These answers are old, from " + units.ClockTime(t) + ", and may no longer hold."
}

// unknownBecause turns the reason for a missing answer into a sentence.
func unknownBecause(err error) string { return "Unknown: " + err.Error() + "." }
