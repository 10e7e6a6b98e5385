package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// timeLimit bounds each request. Unlike rest.Config.Timeout, it lets a watch
// stay open once the server has begun to answer.
type timeLimit struct {
	next  http.RoundTripper
	limit time.Duration
}

// noAnswerError does not call itself a time-out, because client-go would then
// turn it into a watch that opened and had nothing to say.
type noAnswerError struct{ limit time.Duration }

func (e noAnswerError) Error() string { return fmt.Sprintf("no answer within %v", e.limit) }

func (t timeLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.limit, func() { cancel(noAnswerError{t.limit}) })
	release := func() { timer.Stop(); cancel(nil) }
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		release()
		return nil, err
	}
	if request.URL.Query().Get("watch") == "true" {
		timer.Stop()
	}
	response.Body = releasingBody{response.Body, release}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to cancel and close.
func (t timeLimit) WrappedRoundTripper() http.RoundTripper { return t.next }

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
