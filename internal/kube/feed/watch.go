package feed

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
)

const (
	// openTimeout ends the wait for a server, or a proxy, that takes the request for a watch and never answers.
	openTimeout = time.Minute
	// maxSilence is how long a watch may deliver nothing before it is replaced. The
	// API server sends a bookmark every minute, so a healthy watch stays open. The
	// new watch resumes from the last resourceVersion, and costs no list.
	maxSilence = 90 * time.Second
	// checkpointEvery is how long a watch lasts for a kind that gets no bookmarks. It is less than maxSilence.
	checkpointEvery = time.Minute
	// proofTime is how long a silent watch must last to show that it works. client-go gives
	// a watch that ends at once, and no error, if the connection breaks as it opens.
	proofTime = time.Second
)

var errNoAnswer = errors.New("no answer within " + openTimeout.String())

// watch follows one watch, and returns why it ended.
//
// Without bookmarks, the version of a quiet kind grows old, etcd compacts it within ten
// minutes, and the next watch costs a whole list. So for such a kind it first notes the server's
// version as a checkpoint, and has the server end the watch after a set time. A watch that lasts
// until then has caught up long ago. If it had nothing to say, nothing happened before the checkpoint.
func (s *Stream) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, checkpoint := s.version, ""
	options := metav1.ListOptions{ResourceVersion: from, AllowWatchBookmarks: true}
	if s.collection.Entry.LacksBookmarks {
		checkpoint = s.collection.currentVersion(ctx)
		options.TimeoutSeconds = new(int64(checkpointEvery / time.Second))
	}

	start := time.Now()
	opened, err := s.open(ctx, cancel, options)
	if err != nil {
		return err
	}
	openedAfter := time.Since(start)
	defer func() {
		opened.Stop()
		for range opened.ResultChan() { //nolint:revive // Its goroutine must be done with Decode before the next request uses that.
		}
	}()

	err = s.follow(ctx, opened.ResultChan())
	ranItsTime := errors.Is(err, io.EOF) && time.Since(start) >= checkpointEvery && openedAfter < checkpointEvery/2
	if checkpoint != "" && ranItsTime && s.version == from {
		s.version = checkpoint
	}
	if errors.Is(err, io.EOF) {
		return ErrNotOpen
	}
	return err
}

// open calls cancel, which must end ctx, if the server takes too long.
func (s *Stream) open(ctx context.Context, cancel func(), options metav1.ListOptions) (watch.Interface, error) {
	opening := time.AfterFunc(openTimeout, cancel)
	opened, err := s.collection.watchMasked(ctx, options)
	if inTime := opening.Stop(); err != nil && !inTime {
		err = errNoAnswer
	}
	if err == nil {
		s.setErr(nil)
	}
	if !IsDenied(err) {
		s.markAllowed()
	}
	s.isResumable = failureOf(err) != expired
	return opened, err
}

// follow gives the sink each event. It returns [io.EOF] if the server ends the watch.
func (s *Stream) follow(ctx context.Context, events <-chan watch.Event) error {
	proven, silence := time.NewTimer(proofTime), time.NewTimer(maxSilence)
	defer proven.Stop()
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-proven.C:
			s.markProven()
		case <-silence.C:
			klog.FromContext(ctx).V(2).Info("Replacing a silent watch", "resource", s.collection.Entry.Kind, "silence", maxSilence)
			return ErrNotOpen
		case event, isOpen := <-events:
			if !isOpen {
				return io.EOF
			}
			if err := s.deliver(s.collection.finish(event)); err != nil {
				return err
			}
			s.markProven()
			silence.Reset(maxSilence)
		}
	}
}

func (s *Stream) deliver(event watch.Event) error {
	object, isObject := event.Object.(metav1.Object)
	if event.Type == watch.Error || !isObject {
		err := apierrors.FromObject(event.Object)
		// A server that is busy or starting says so in an event. Any other error could recur at the same version.
		s.isResumable = apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
		return err
	}
	s.version = object.GetResourceVersion()
	switch {
	case !isChange(event.Type) || !s.collection.keeps(event.Object):
	case event.Type == watch.Deleted:
		s.sink.Delete(event.Object)
	default:
		s.sink.Set(event.Object)
	}
	return nil
}

// currentVersion returns the API server's latest resourceVersion, or "" if it does not tell. It lists
// one name in one namespace, which etcd answers from a single key.
func (c Collection) currentVersion(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, mostPause)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "metadata.name=unschedwatch-checkpoint"}
	list, err := c.clientIn(cmp.Or(c.Namespace, metav1.NamespaceDefault)).List(ctx, options)
	if position, isList := list.(metav1.ListInterface); err == nil && isList {
		return position.GetResourceVersion()
	}
	return ""
}
