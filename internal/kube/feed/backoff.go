package feed

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The pause before a stream's next request doubles from leastPause while its requests end early.
const (
	leastPause = 500 * time.Millisecond
	// mostPause bounds how late a reader is once an outage has ended. A busy API
	// server can ask for more with Retry-After, which client-go obeys.
	mostPause = 5 * time.Second
	// refusedPause is the most for an optional kind that is denied or not served, which seldom changes.
	refusedPause = 2 * time.Minute
	// healthyTime is how long a stream must have worked for its next failure to count as its first.
	healthyTime = 20 * time.Second
)

// failure is a class of errors that call for the same remedy.
type failure int

const (
	unavailable failure = iota
	refused
	// expired means that the server does not have the stream's version, so that it must list again.
	expired
)

func failureOf(err error) failure {
	switch {
	case IsDenied(err), apierrors.IsNotFound(err):
		return refused
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		return expired
	default:
		return unavailable
	}
}

// backoff spaces the requests of one stream.
type backoff struct {
	isOptional bool
	latest     failure
	pause      time.Duration
}

// next returns the pause after a try that worked for some time, and then failed with err.
// An API server that comes back may first deny requests, and then finds the watch expired.
// Those show that the outage is over, so they start from the shortest pause.
func (b *backoff) next(err error, workedFor time.Duration) time.Duration {
	cause, most := failureOf(err), mostPause
	if cause == refused && b.isOptional {
		most = refusedPause
	}
	switch {
	case workedFor > healthyTime:
		b.pause = 0
	case cause != b.latest && cause != unavailable:
		b.pause = leastPause
	default:
		b.pause = min(max(2*b.pause, leastPause), most)
	}
	b.latest = cause
	return wait.Jitter(b.pause, 0.2)
}
