package monitor

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/app/web"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// maxStatusReaders bounds the memory that readers of the page and the JSON can take. Further ones wait to be accepted.
const maxStatusReaders = 256

func (m *monitor) serveMetrics(ctx context.Context) {
	if m.Metrics != nil {
		serve(ctx, "metrics", m.Metrics, newServer(m.metricsRoutes()))
	}
}

func (m *monitor) serveStatus(ctx context.Context) {
	if m.Status != nil {
		server := newServer(m.statusRoutes())
		server.SetKeepAlivesEnabled(false) // An idle connection would keep another reader waiting.
		serve(ctx, "status", netutil.LimitListener(m.Status, maxStatusReaders), server)
	}
}

func newServer(routes http.Handler) *http.Server {
	return &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
}

// serve answers on listener until ctx ends.
func serve(ctx context.Context, name string, listener net.Listener, server *http.Server) {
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
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{CoalesceGather: true}))
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := m.health.ready(); err != nil {
			http.Error(w, escape.Line(err.Error()), http.StatusServiceUnavailable)
			return
		}
		ok(w, r)
	})
	return mux
}

func (m *monitor) statusRoutes() http.Handler { return web.NewHandler(status{m, &sharedPodList{}}) }
