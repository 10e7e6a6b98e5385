package soak

import (
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// fault breaks something, and returns what mends it.
type fault func() (mend func())

// strike lets each of faults last a few seconds, in a random order.
func (s *soak) strike(random *rand.Rand, faults []fault) {
	for _, i := range random.Perm(len(faults)) {
		mend := faults[i]()
		time.Sleep(2*time.Second + time.Duration(random.Int64N(int64(2*time.Second))))
		mend()
		s.reviveScheduler()
		s.requireNoViolation()
	}
}

// setFault puts f in front of the count of the writes that reach the API server.
func (s *soak) setFault(f proxy.Fault) {
	count := proxy.On(proxy.Write, proxy.Before(s.pace.note))
	if f == nil {
		s.proxy.Set(count)
		return
	}
	s.proxy.Set(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		f(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { count(w, r, upstream) }))
	})
}

func everyNth(n int64, f proxy.Fault) proxy.Fault {
	var seen atomic.Int64
	return proxy.When(func(*http.Request) bool { return seen.Add(1)%n == 0 }, f)
}

// requestFaults happen between the writer and the API server.
func (s *soak) requestFaults() []fault {
	inProxy := func(f proxy.Fault, cut bool) fault {
		return func() func() {
			s.setFault(f)
			if cut {
				s.proxy.Cut()
			}
			return func() { s.setFault(nil) }
		}
	}
	return []fault{
		inProxy(everyNth(5, proxy.Status(http.StatusTooManyRequests)), false),
		inProxy(everyNth(2, proxy.Status(http.StatusInternalServerError)), false),
		inProxy(proxy.Status(http.StatusServiceUnavailable), true),
		inProxy(proxy.Slow(700*time.Millisecond), false),
		inProxy(proxy.First(3, proxy.Hang), false),
		inProxy(proxy.On(proxy.Write, everyNth(2, proxy.LoseReply)), false),
		inProxy(proxy.On(proxy.Write, everyNth(7, proxy.AskToRetry)), false),
		inProxy(nil, true),
		inProxy(proxy.On("watch pods", proxy.First(1, proxy.Expired)), true),
	}
}

// clusterFaults happen in the API server itself.
func (s *soak) clusterFaults() []fault {
	faults := []fault{s.killAPIServer, s.revokeRights}
	if s.Minor >= 30 { // Before that, admission policies are not generally available.
		faults = append(faults, s.denySomeWrites)
	}
	return faults
}

func (s *soak) killAPIServer() func() {
	s.KillAPIServer()
	return func() { require.NoError(s.t, s.StartAPIServer(s.t.Context())) }
}

func (s *soak) revokeRights() func() {
	ctx, bindings := s.t.Context(), s.Client.RbacV1().RoleBindings(namespace)
	binding, err := bindings.Get(ctx, user, metav1.GetOptions{})
	require.NoError(s.t, err)
	require.NoError(s.t, bindings.Delete(ctx, user, metav1.DeleteOptions{}))
	return func() {
		binding.UID, binding.ResourceVersion = "", ""
		_, err := bindings.Create(ctx, binding, metav1.CreateOptions{})
		require.NoError(s.t, err)
	}
}

func (s *soak) denySomeWrites() func() {
	ctx, api, meta := s.t.Context(), s.Client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: "deny-some"}
	_, err := api.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
				RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Update},
					Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/status"}},
				},
			}}},
			Validations: []admissionv1.Validation{{
				Expression: `!request.userInfo.username.endsWith(":` + user + `") || !object.metadata.name.matches("[0-3]$")`,
			}},
		},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	_, err = api.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	return func() {
		require.NoError(s.t, api.ValidatingAdmissionPolicyBindings().Delete(ctx, meta.Name, metav1.DeleteOptions{}))
		require.NoError(s.t, api.ValidatingAdmissionPolicies().Delete(ctx, meta.Name, metav1.DeleteOptions{}))
	}
}
