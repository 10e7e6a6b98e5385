package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

const (
	exitDone        = 0
	exitCluster     = 1
	exitBadInput    = 2
	exitCheckFailed = 3
)

// exitError gives an error its exit code.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func badInput(err error) error { return exitError{err, exitBadInput} }

func badInputf(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }

func checkFailed(err error) error { return exitError{err, exitCheckFailed} }

func exitCode(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code
	}
	_, isInput := errors.AsType[source.InputError](err)
	if isInput || errors.Is(err, lister.ErrInvalidOptions) || errors.Is(err, reset.ErrInvalidOptions) || errors.Is(err, await.ErrInvalidOptions) {
		return exitBadInput
	}
	return exitCluster
}

var rbacDenial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)".*?( at the cluster scope)?$`)

// adviceFor says what to do about an error from the cluster, if anything.
func adviceFor(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		denial := rbacDenial.FindStringSubmatch(status.Error())
		switch {
		case apierrors.IsUnauthorized(err):
			return "The API server rejected the credentials (401). Log in again, or check --context."
		case apierrors.IsForbidden(err) && denial != nil && denial[3] != "" && denial[2] == "pods":
			return fmt.Sprintf("Grant %q on %q with a ClusterRole, or narrow to one namespace with -n.", denial[1], denial[2])
		case apierrors.IsForbidden(err) && denial != nil:
			return fmt.Sprintf("Grant %q on %q to this user.", denial[1], denial[2])
		case apierrors.IsForbidden(err):
			return "The API server refused that request (403). Check RBAC and admission policies."
		default:
			return "Check the health of the API server, and try again."
		}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	_, silent := errors.AsType[noAnswerError](err)
	switch {
	case errors.Is(err, context.Canceled), exitCode(err) != exitCluster:
		return ""
	case untrusted:
		return "Check the server address and certificate authority in the kubeconfig."
	case network, silent:
		return "Check that the cluster is up and that --context is right. If it is only slow, raise --request-timeout."
	default:
		return ""
	}
}
