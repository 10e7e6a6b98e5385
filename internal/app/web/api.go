package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

const jsonType = "application/json"

func (s *server) servePods(w http.ResponseWriter, _ *http.Request) {
	pods, err := s.source.Pods()
	if err = cmp.Or(s.source.Ready(), err); err != nil {
		fail(w, http.StatusServiceUnavailable, err)
		return
	}
	_ = writeItems(begin(w, http.StatusOK, jsonType), "{", pods) // An error means that the reader has gone.
}

// writeItems ends an object that begins with start. It encodes one item at a time, so the whole text is never in memory.
func writeItems[T report.Pod | report.Group](w io.Writer, start string, items iter.Seq[T]) error {
	if _, err := io.WriteString(w, start+`"items":[`); err != nil {
		return err
	}
	encoder, separator := json.NewEncoder(escape.Writer(w)), ""
	for item := range items {
		_, _ = io.WriteString(w, separator) // The next write fails if this one did.
		if err := encoder.Encode(item); err != nil {
			return err
		}
		separator = ","
	}
	_, err := io.WriteString(w, "]}\n")
	return err
}

var (
	errNoFit   = errors.New("a plan needs the nodes: run the monitor with --fit")
	errNoModel = errors.New("a plan needs the nodes, and the model of the cluster cannot be used: see the status page")
)

// currentAnswers fails during an outage, and while the model is loading.
func (s *server) currentAnswers(ctx context.Context) (*answers.Answers, error) {
	a, err := s.source.Answers(ctx)
	if err = cmp.Or(s.source.Ready(), err); err != nil {
		return nil, err
	}
	if a.Model.Phase == mirror.Loading {
		return nil, answers.ErrLoading
	}
	return a, nil
}

func (s *server) serveExplanation(w http.ResponseWriter, r *http.Request) {
	a, err := s.currentAnswers(r.Context())
	if err != nil {
		fail(w, http.StatusServiceUnavailable, err)
		return
	}
	s.explanation.serve(w, a, a.At, func(to io.Writer) error {
		e := a.Explanation()
		return writeItems(to, fmt.Sprintf(`{"nodesKnown":%t,`, e.NodesKnown), slices.Values(e.Items))
	})
}

func (s *server) servePlan(w http.ResponseWriter, r *http.Request) {
	switch a, err := s.currentAnswers(r.Context()); {
	case err != nil:
		fail(w, http.StatusServiceUnavailable, err)
	case a.Model.Phase == "":
		fail(w, http.StatusNotFound, errNoFit)
	case a.Plan == nil:
		fail(w, http.StatusServiceUnavailable, errNoModel)
	default:
		s.plan.serve(w, a, a.At, func(to io.Writer) error { return json.NewEncoder(escape.Writer(to)).Encode(a.Plan) })
	}
}

func (s *server) serveCheck(w http.ResponseWriter, _ *http.Request) {
	risks, err := s.source.Risks()
	if errors.Is(err, answers.ErrNoCheck) {
		fail(w, http.StatusNotFound, err)
		return
	}
	if err = cmp.Or(s.source.Ready(), err); err != nil {
		fail(w, http.StatusServiceUnavailable, err)
		return
	}
	w.Header().Set("Expires", risks.Next.UTC().Format(http.TimeFormat))
	s.check.serve(w, risks, risks.At, func(to io.Writer) error { return json.NewEncoder(escape.Writer(to)).Encode(risks.Check) })
}

// sharedJSON is the text of the latest result that was asked for. It is kept
// compressed, because each slow reader keeps in memory the text that it began with.
type sharedJSON[T answers.Answers | answers.Risks] struct {
	mu         sync.Mutex
	of         weak.Pointer[T]
	compressed []byte
}

// serve replies with a result that was worked out at some time. It calls encode only if it lacks that result's text.
func (j *sharedJSON[T]) serve(w http.ResponseWriter, result *T, at time.Time, encode func(io.Writer) error) {
	body, err := j.open(result, encode)
	if err != nil {
		fail(w, http.StatusServiceUnavailable, err)
		return
	}
	w.Header().Set("Last-Modified", at.UTC().Format(http.TimeFormat))
	_, _ = io.CopyBuffer(begin(w, http.StatusOK, jsonType), body, make([]byte, 4<<10)) // An error means that the reader has gone.
}

func (j *sharedJSON[T]) open(result *T, encode func(io.Writer) error) (io.Reader, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.of.Value() != result {
		var compressed bytes.Buffer
		to, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // It fails only for a bad level.
		if err := errors.Join(encode(to), to.Close()); err != nil {
			return nil, err
		}
		j.of, j.compressed = weak.Make(result), compressed.Bytes()
	}
	return gzip.NewReader(bytes.NewReader(j.compressed))
}
