package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/escape"
	"github.com/unschedwatch/unschedwatch/internal/report"
)

// serve answers on listener, if there is one, until ctx ends.
func serve(ctx context.Context, name string, listener net.Listener, routes http.Handler) {
	if listener == nil {
		return
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	logger := klog.FromContext(ctx)
	logger.Info("Serving "+name, "url", "http://"+listener.Addr().String())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		logger.Error(err, "Stopped serving "+name)
	}
}

func (m *monitor) metricsRoutes() http.Handler {
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", m.ifReady(ok))
	return mux
}

func (m *monitor) statusRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", m.servePage)
	mux.HandleFunc("GET /api/v1/pods", m.ifReady(m.servePods))
	return mux
}

func (m *monitor) ifReady(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := m.health.ready(); err != nil {
			http.Error(w, escape.Line(err.Error()), http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}
}

func (m *monitor) servePods(w http.ResponseWriter, _ *http.Request) {
	pods, err := m.pods.ListByState(conditions.States()...)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Item by item, so that the whole text is never in memory. A failed write
	// means that the client has gone.
	_, _ = io.WriteString(w, `{"items":[`)
	encoder := json.NewEncoder(escape.Writer(w))
	for i, item := range report.NewList(pods, m.Reset.Policy, m.clock.Now()).Items {
		if i > 0 {
			_, _ = io.WriteString(w, ",")
		}
		if encoder.Encode(item) != nil {
			return
		}
	}
	_, _ = io.WriteString(w, "]}\n")
}
