// Package proxy stands on loopback between a client and a real API server. It
// records requests, and can fail, delay or interleave them.
package proxy

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Fault handles a request in the API server's place. It may call upstream.
type Fault func(w http.ResponseWriter, r *http.Request, upstream http.Handler)

// Request is one request as it arrived.
type Request struct {
	At time.Time
	// What is a verb and a resource, as in "patch pods/status".
	What  string
	Query url.Values
}

// Proxy takes plain HTTP, and adds the credentials that it was started with.
type Proxy struct {
	server *httptest.Server

	mu       sync.Mutex
	fault    Fault
	requests []Request
}

// Start starts a proxy to the server in config.
func Start(config *rest.Config) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	upstream := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	p := &Proxy{}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, Request{time.Now(), What(r), r.URL.Query()})
		fault := p.fault
		p.mu.Unlock()
		if fault == nil {
			upstream.ServeHTTP(w, r)
			return
		}
		fault(w, r, upstream)
	}))
	return p, nil
}

// Config returns a config for a client of the proxy.
func (p *Proxy) Config() *rest.Config { return &rest.Config{Host: p.server.URL, QPS: -1} }

// Set makes fault handle the requests from now on. Nil passes them through.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Requests returns the requests of one kind, or all if what is empty.
func (p *Proxy) Requests(what string) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return what != "" && r.What != what })
}

// Cut closes every connection, and so every watch.
func (p *Proxy) Cut() { p.server.CloseClientConnections() }

// Stop stops the proxy.
func (p *Proxy) Stop() {
	_ = p.server.Listener.Close()
	p.Cut()
	p.server.Close()
}

// What names a request to the core API as RBAC would, and any other by its path.
func What(r *http.Request) string {
	path, core := strings.CutPrefix(r.URL.Path, "/api/v1/")
	if !core {
		return r.URL.Path
	}
	parts := strings.Split(path, "/")
	if parts[0] == "namespaces" && len(parts) > 2 {
		parts = parts[2:]
	}
	verb, resource := strings.ToLower(r.Method), parts[0]
	switch {
	case r.URL.Query().Get("watch") == "true":
		verb = "watch"
	case verb == "get" && len(parts) == 1:
		verb = "list"
	case len(parts) > 2:
		resource += "/" + parts[2]
	}
	return verb + " " + resource
}
