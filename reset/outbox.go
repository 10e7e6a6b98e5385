package reset

import "k8s.io/client-go/util/workqueue"

// outbox calls the hooks in order from a goroutine of its own, so that they run
// under no lock and may call back into the loop.
type outbox struct {
	hooks Options
	calls *workqueue.Typed[*func()]
	done  chan struct{}
}

func newOutbox(hooks Options) *outbox {
	o := &outbox{hooks: hooks, calls: workqueue.NewTyped[*func()](), done: make(chan struct{})}
	go func() {
		defer close(o.done)
		for {
			call, shutdown := o.calls.Get()
			if shutdown {
				return
			}
			(*call)()
			o.calls.Done(call)
		}
	}()
	return o
}

func (o *outbox) result(r Result) { o.calls.Add(new(func() { o.hooks.OnResult(r) })) }

func (o *outbox) end(end Ending) { o.calls.Add(new(func() { o.hooks.OnEnd(end) })) }

// close returns when every call so far has been made.
func (o *outbox) close() {
	o.calls.ShutDown()
	<-o.done
}
