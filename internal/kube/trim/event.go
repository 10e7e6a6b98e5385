package trim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
)

// The reasons of the Events that are read, besides the autoscalers'.
const (
	FailedCreate       = "FailedCreate"
	ProvisioningFailed = "ProvisioningFailed"
)

// ExplainsPods reports whether the package explain reads an Event.
func ExplainsPods(event *v1.Event) bool {
	return event.Reason == FailedCreate || event.Reason == ProvisioningFailed || autoscaler.SourceOf(event) != ""
}
