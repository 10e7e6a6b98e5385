package e2e

import (
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// writers returns the commands that restore when they stop, and not before.
func writers() map[string][]string {
	return map[string][]string{
		"reset":   {"reset", "--wait", "--restore-after=1h"},
		"monitor": {"monitor", "--reset", "--restore-after=1h", "--metrics-address=", "--status-address="},
	}
}

func TestHangupRestores(t *testing.T) {
	for name, args := range writers() {
		t.Run(name, func(t *testing.T) {
			e := onShared(t)
			e.manyPods("pod", 10, podtest.Verdict(longAgo))
			p := e.proxy(e.Config)
			writer := e.start(append(args, "-n", e.ns, e.kubeconfig(p.Config()))...)
			e.untilCount(conditions.Reset, 10)

			// A closing terminal sends it twice.
			p.Set(proxy.On(proxy.Write, proxy.Before(func(*http.Request) { writer.Signal(syscall.SIGHUP) })))
			writer.Signal(syscall.SIGHUP)
			e.succeeds(writer.result())
			assert.Empty(t, e.inState(conditions.Reset))
		})
	}
}

func TestNohupIsRespected(t *testing.T) {
	e := onShared(t)
	e.stalePod("before")
	writer := e.spawn("nohup", append(append([]string{binary}, writers()["monitor"]...), "-n", e.ns)...)
	e.untilCount(conditions.Reset, 1)
	writer.Signal(syscall.SIGHUP)
	e.stalePod("after")
	e.untilCount(conditions.Reset, 2)
}

func TestBrokenStderrStrandsNoPod(t *testing.T) {
	for name, args := range writers() {
		for fault, breakPipe := range map[string]func(t *testing.T, reader, writer *os.File){
			"closed": func(t *testing.T, reader, _ *os.File) { require.NoError(t, reader.Close()) },
			"full": func(_ *testing.T, _, writer *os.File) {
				go func() { _, _ = writer.Write(make([]byte, 4<<20)) }()
			},
		} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				e := onShared(t)
				e.manyPods("pod", 30, podtest.Verdict(longAgo))
				reader, pipe, err := os.Pipe()
				require.NoError(t, err)
				t.Cleanup(func() { _, _ = reader.Close(), pipe.Close() })
				writer := e.spawnWithStderr(pipe, binary, append(args, "-n", e.ns, "-v=6")...)
				e.untilCount(conditions.Reset, 30)

				breakPipe(t, reader, pipe)
				writer.Signal(syscall.SIGINT)
				e.succeeds(writer.result())
				assert.Empty(t, e.inState(conditions.Reset))
			})
		}
	}
}

func TestStopIsNotPaced(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 40, podtest.Verdict(longAgo))
	e.succeeds(e.run("reset"))
	m := e.monitor("monitor", "-n", e.ns, "--reset", "--restore-after=1h", "--write-qps=1")
	e.stalePod("own")
	e.untilCount(conditions.Reset, 41)
	e.succeeds(m.terminate())
	assert.Empty(t, e.inState(conditions.Reset))
}

func TestInterruptWhileAWriteHangsRestoresTheRest(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 5, podtest.Verdict(longAgo))
	p := e.proxy(e.Config)
	p.Set(proxy.On(proxy.Write, proxy.First(1, proxy.Hang)))
	waiting := e.start("reset", "--wait", "--restore-after=1h", e.kubeconfig(p.Config()))
	e.untilCount(conditions.Reset, 4)
	waiting.Signal(syscall.SIGINT)
	assert.Contains(t, waiting.result().stderr, "4 restored, 1 failed")
	assert.Empty(t, e.inState(conditions.Reset))
}

func TestWaitingPassOutlastsAnOutageAcrossItsDeadline(t *testing.T) {
	for name, outage := range map[string]func(*env, *proxy.Proxy) (end func()){
		"503": func(_ *env, p *proxy.Proxy) func() {
			p.Set(proxy.Status(http.StatusServiceUnavailable))
			return func() { p.Set(nil) }
		},
		"restart": func(e *env, _ *proxy.Proxy) func() {
			e.KillAPIServer()
			return func() { require.NoError(e.t, e.StartAPIServer(e.ctx)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := onOwnCluster(t)
			e.manyPods("pod", 10, podtest.Verdict(longAgo))
			p := e.proxy(e.Config)
			waiting := e.start("reset", "--wait", "--restore-after=10s", e.kubeconfig(p.Config()))
			e.untilCount(conditions.Reset, 10)
			end, since := outage(e, p), time.Now()
			e.until("each pod has been tried six times", func() bool {
				tries := 0
				for _, request := range p.Requests("") {
					if request.At.After(since) && (request.What == proxy.Write || request.What == "get pods") {
						tries++
					}
				}
				return tries >= 60
			})
			end()
			r := e.succeeds(waiting.result())
			assert.Contains(t, r.stderr, "keep failing")
			assert.Contains(t, r.stderr, "10 restored.")
			assert.Empty(t, e.inState(conditions.Reset))
		})
	}
}
