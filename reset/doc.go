// Package reset flips stale scheduler verdicts to Unknown, and puts them back.
//
// A reset says "this verdict is in doubt". It does not requeue the pod. Up to
// Kubernetes 1.31 the scheduler happens to retry at once; from 1.32 it usually
// waits for its periodic retry, up to five and a half minutes. Meanwhile Cluster
// Autoscaler ignores the pod. A reset is therefore a loan: if the scheduler has
// not answered within [Options.RestoreAfter], the verdict is restored.
//
// [Once] makes one pass over some pods. A [Loop] follows a lister and keeps the
// deadlines itself. They are one engine, which guarantees that:
//
//   - a write is one patch to pods/status that carries the pod's
//     resourceVersion, so a pod that has changed since it was judged is not
//     touched;
//   - a write changes only the status and time of the PodScheduled condition
//     and the annotation unschedwatch.io/reset, or else sets or clears the
//     nomination of [Options.Nudge];
//   - a Loop restores each reset that it has made, unless it is halted or killed,
//     or the API server takes no write for it within ten seconds of the stop;
//   - all that a successor needs is on the pod, so a process may be
//     killed at any instant.
//
// Several processes may work on the same pods without resetting one twice, but
// each applies [Options.MaxOutstanding] and [Options.WriteQPS] on its own.
package reset
