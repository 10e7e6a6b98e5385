// Package web serves the monitor's status page and its JSON.
//
// A request holds little memory, however many pods wait and however slowly it is read:
// the answers are shared, few pages are built at a time, and long replies are written in pieces.
package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"net/http"
	"time"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/reset"
)

const (
	// builders is how many pages are built at one time. The rest wait their turn.
	builders = 2
	// stallLimit is how long a reader may take over one piece of a reply.
	stallLimit = time.Minute
)

// Source is what is served. Its methods must be safe for concurrent use.
type Source interface {
	// Ready returns why the pods are not to be trusted, or nil.
	Ready() error
	Overview() Overview
	// Pods yields the waiting pods, as they were at the call.
	Pods() (iter.Seq[report.Pod], error)
	Answers(ctx context.Context) (*answers.Answers, error)
	// Risks and Drain fail with [answers.ErrNoCheck] if the monitor does not make them. Drain may take seconds.
	Risks() (*answers.Risks, error)
	Drain(ctx context.Context, node string) (*answers.Drain, error)
	// Cluster returns the model as it is now, or nil if there is none that may be used.
	Cluster() *fit.Cluster
}

// Overview is what is found afresh for each page.
type Overview struct {
	Now           time.Time
	Version, Mode string
	Selection     podset.Selection
	// HasFit is whether the monitor follows the cluster.
	HasFit bool
	// Synced is false until the pods are known. The census is then zero.
	Synced bool
	Census
	Outage    Outage
	Freshness answers.Freshness
	// Trend has the most pods that were stuck in each minute, up to the present one, or -1 where that is not known.
	Trend []int
	// Writes is whether the process runs the reset loop. Recent is what that did, newest first.
	Writes bool
	Recent []RecentReset
}

// Census counts the pods that have no node.
type Census struct {
	// Stuck counts those that are unschedulable, unanswered or refused, and Oldest is when the first of them began to wait.
	Stuck  int
	Oldest time.Time
	// Refused, Stale and Reset are among Stuck. Others is the rest.
	Refused, Stale, Reset, Others int
}

// Outage is a loss of contact with the API server. It is zero if there is none.
type Outage struct {
	// Cause is a sentence in plain words.
	Cause string
	// Since is the last contact, or zero if there has been none.
	Since time.Time
}

// RecentReset is one thing that the reset loop did.
type RecentReset struct {
	At      time.Time
	Pod     string
	Outcome reset.Outcome
	Detail  string
}

type server struct {
	source Source
	// building has a token for each page that is being built.
	building          chan struct{}
	explanation, plan sharedJSON[answers.Answers]
	check             sharedJSON[answers.Risks]
	securityPolicy    string
}

// NewHandler returns the routes.
func NewHandler(source Source) http.Handler {
	scriptHash := sha256.Sum256([]byte(script()))
	s := &server{
		source: source, building: make(chan struct{}, builders),
		securityPolicy: "default-src 'none'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(scriptHash[:]) + "'; " +
			"style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.servePage)
	mux.HandleFunc("GET /api/v1/pods", s.servePods)
	mux.HandleFunc("GET /api/v1/explain", s.serveExplanation)
	mux.HandleFunc("GET /api/v1/plan", s.servePlan)
	mux.HandleFunc("GET /api/v1/check", s.serveCheck)
	return mux
}

func (s *server) servePage(w http.ResponseWriter, r *http.Request) {
	body, status, err := s.buildPage(r.Context(), parseAddress(r.URL.Query()))
	if err != nil {
		fail(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Security-Policy", s.securityPolicy)
	_, _ = begin(w, status, "text/html; charset=utf-8").Write(body)
}

func (s *server) buildPage(ctx context.Context, at address) (body []byte, status int, err error) {
	p := &page{address: at}
	if at.node != "" { // This comes before the turn to build, so that no other page waits for it.
		p.drain, p.undrained = s.source.Drain(ctx, at.node)
	}
	select {
	case s.building <- struct{}{}:
		defer func() { <-s.building }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	// A clone makes the model copy what it changes next, so only the views that need one state take one.
	if p.cluster = s.source.Cluster(); p.cluster != nil && (at.workload != "" || at.node != "") {
		p.cluster = p.cluster.Clone()
	}
	p.answers, p.unanswered = s.source.Answers(ctx)
	p.risks, p.unchecked = s.source.Risks()
	p.Overview = s.source.Overview()
	if status = http.StatusOK; !p.Synced {
		status = http.StatusServiceUnavailable
	}
	var rendered bytes.Buffer
	err = html.Render(&rendered, p.document())
	return rendered.Bytes(), status, err
}

func fail(w http.ResponseWriter, status int, err error) {
	http.Error(w, escape.Line(err.Error()), status)
}

// begin sends a reply's header, and returns the writer for its body.
func begin(w http.ResponseWriter, status int, contentType string) patientWriter {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	return patientWriter{w}
}

// patientWriter serves a slow reader for as long as it reads, and drops one that has stopped.
type patientWriter struct{ to http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.to).SetWriteDeadline(time.Now().Add(stallLimit)) // If it fails, so does the write.
	return w.to.Write(p)
}
