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

func (s *server) serveExplanation(w http.ResponseWriter, r *http.Request) {
	s.serveAnswers(w, r, &s.explanation, func(to io.Writer, a *answers.Answers) error {
		e := a.Explanation()
		return writeItems(to, fmt.Sprintf(`{"nodesKnown":%t,`, e.NodesKnown), slices.Values(e.Items))
	})
}

var (
	errNoFit   = errors.New("a plan needs the nodes: run the monitor with --fit")
	errNoModel = errors.New("a plan needs the nodes, and the model of the cluster cannot be used: see the status page")
	errLoading = errors.New("the cluster is still being read")
)

func (s *server) servePlan(w http.ResponseWriter, r *http.Request) {
	s.serveAnswers(w, r, &s.plan, func(to io.Writer, a *answers.Answers) error {
		switch {
		case a.Model.Phase == "":
			return errNoFit
		case a.Plan == nil:
			return errNoModel
		default:
			return json.NewEncoder(escape.Writer(to)).Encode(a.Plan)
		}
	})
}

type encodeFunc func(to io.Writer, a *answers.Answers) error

func (s *server) serveAnswers(w http.ResponseWriter, r *http.Request, shared *sharedJSON, encode encodeFunc) {
	body, at, err := shared.open(r.Context(), s.source, encode)
	switch {
	case errors.Is(err, errNoFit):
		fail(w, http.StatusNotFound, err)
	case err != nil:
		fail(w, http.StatusServiceUnavailable, err)
	default:
		w.Header().Set("Last-Modified", at.UTC().Format(http.TimeFormat))
		_, _ = io.CopyBuffer(begin(w, http.StatusOK, jsonType), body, make([]byte, 4<<10)) // An error means that the reader has gone.
	}
}

// sharedJSON is the text of the latest answers that were asked for. It is kept
// compressed, because each slow reader keeps in memory the text that it began with.
type sharedJSON struct {
	mu         sync.Mutex
	of         weak.Pointer[answers.Answers]
	compressed []byte
}

// open also returns the time of the answers.
func (j *sharedJSON) open(ctx context.Context, source Source, encode encodeFunc) (io.Reader, time.Time, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, err := source.Answers(ctx)
	if err = cmp.Or(source.Ready(), err); err != nil {
		return nil, time.Time{}, err
	}
	if a.Model.Phase == mirror.Loading {
		return nil, time.Time{}, errLoading
	}
	if j.of.Value() != a {
		var compressed bytes.Buffer
		to, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // It fails only for a bad level.
		if err := errors.Join(encode(to, a), to.Close()); err != nil {
			return nil, time.Time{}, err
		}
		j.of, j.compressed = weak.Make(a), compressed.Bytes()
	}
	body, err := gzip.NewReader(bytes.NewReader(j.compressed))
	return body, a.At, err
}
