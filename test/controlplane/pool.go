package controlplane

import (
	"context"
	"errors"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Pool lends control planes to one test after another, since starting one costs seconds of CPU.
// The zero value is empty and ready for use.
type Pool struct {
	mu   sync.Mutex
	idle []*Loan
}

// Loan is a control plane that its borrower has to itself, as if it had just been started.
type Loan struct {
	*Cluster
	// pristine is all that etcd held at the start, and apiServer the process that was started then.
	pristine  map[string]string
	apiServer *Process
}

// Borrow returns an idle control plane, or starts one.
func (p *Pool) Borrow(ctx context.Context) (*Loan, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		loan := p.idle[last]
		p.idle = p.idle[:last]
		return loan, nil
	}
	p.mu.Unlock()

	c, err := Start(ctx)
	if err != nil {
		return nil, err
	}
	loan := &Loan{Cluster: c, apiServer: c.apiServer}
	err = c.withEtcd(func(etcd *clientv3.Client) (err error) {
		loan.pristine, err = contents(ctx, etcd)
		return err
	})
	if err != nil {
		c.Stop()
	}
	return loan, err
}

// Return undoes all that the borrower did. If it cannot, as when the API server has been restarted, it stops the control plane.
func (p *Pool) Return(ctx context.Context, loan *Loan) {
	if loan.apiServer != loan.Cluster.apiServer || loan.restore(ctx) != nil {
		loan.Stop()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, loan)
}

// Stop stops the control planes that have been returned.
func (p *Pool) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, loan := range p.idle {
		loan.Stop()
	}
	p.idle = nil
}

// restore writes straight to etcd, which needs no list of kinds, and waits for no finalizer.
func (l *Loan) restore(ctx context.Context) error {
	const limit = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l.controllers.Kill()
	l.scheduler.Kill()
	l.controllers, l.scheduler = nil, nil

	err := l.withEtcd(func(etcd *clientv3.Client) error {
		present, err := contents(ctx, etcd)
		for key := range present {
			if _, isPristine := l.pristine[key]; !isPristine && err == nil {
				_, err = etcd.Delete(ctx, key)
			}
		}
		for key, value := range l.pristine {
			if present[key] != value && err == nil {
				_, err = etcd.Put(ctx, key, value)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	// A scheduler starts from the API server's caches, so those must have caught up.
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		fromCache := metav1.ListOptions{ResourceVersion: "0"}
		pods, podsErr := l.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, fromCache)
		nodes, nodesErr := l.Client.CoreV1().Nodes().List(ctx, fromCache)
		if err := errors.Join(podsErr, nodesErr); err != nil {
			return false, err
		}
		return len(pods.Items)+len(nodes.Items) == 0, nil
	})
}

func (c *Cluster) withEtcd(work func(*clientv3.Client) error) error {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL}})
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	return work(etcd)
}

func contents(ctx context.Context, etcd *clientv3.Client) (map[string]string, error) {
	reply, err := etcd.Get(ctx, "/registry/", clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, pair := range reply.Kvs {
		values[string(pair.Key)] = string(pair.Value)
	}
	return values, nil
}
