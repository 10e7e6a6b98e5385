package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

const (
	// Write is what [What] calls a reset, a restore or either half of a nudge.
	Write = "patch pods/status"
	// ClearNudge is in the body of the write that ends a nudge.
	ClearNudge = `"nominatedNodeName":""`
)

// On applies fault to one kind of request, and passes the others through.
func On(what string, fault Fault) Fault {
	return When(func(r *http.Request) bool { return What(r) == what }, fault)
}

// First applies fault to the first n requests that reach it.
func First(n int64, fault Fault) Fault {
	var seen atomic.Int64
	return When(func(*http.Request) bool { return seen.Add(1) <= n }, fault)
}

// When applies fault to the requests that match.
func When(matches func(*http.Request) bool, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if matches(r) {
			fault(w, r, upstream)
		} else {
			upstream.ServeHTTP(w, r)
		}
	}
}

// Before calls do, and then passes the request on.
func Before(do func(*http.Request)) Fault {
	return func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		do(r)
		upstream.ServeHTTP(w, r)
	}
}

// Slow holds a request back for a while.
func Slow(delay time.Duration) Fault { return Before(func(*http.Request) { time.Sleep(delay) }) }

// Status answers with an error. A 429 asks for a retry after a second.
func Status(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, "injected fault", code)
	}
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice the client leave.
	<-r.Context().Done()
}

// LoseReply applies a request, and then drops the connection.
func LoseReply(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
	upstream.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Expired answers a watch as a server does that no longer has its resourceVersion.
func Expired(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintln(w, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`)
}

// AskToRetry applies a request, and then answers 503 with a Retry-After, which
// makes client-go send it again.
func AskToRetry(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
	upstream.ServeHTTP(httptest.NewRecorder(), r)
	w.Header().Set("Retry-After", "1")
	http.Error(w, "injected fault", http.StatusServiceUnavailable)
}

// Silent opens a watch that never delivers anything, and never closes.
func Silent(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// Containing applies fault to the requests whose body has text in it.
func Containing(text string, fault Fault) Fault {
	return When(func(r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		return bytes.Contains(body, []byte(text))
	}, fault)
}
