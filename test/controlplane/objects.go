package controlplane

import (
	"context"
	"encoding/json"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// CreatePod creates pod, and then writes any conditions that it has, as a
// scheduler would.
func (c *Cluster) CreatePod(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	fresh := pod.DeepCopy()
	fresh.UID, fresh.ResourceVersion = "", ""
	created, err := c.Client.CoreV1().Pods(pod.Namespace).Create(ctx, fresh, metav1.CreateOptions{})
	if err != nil || len(pod.Status.Conditions) == 0 {
		return created, err
	}
	return c.PatchStatus(ctx, pod)
}

// PatchStatus merges pod's status into that of its namesake, with no guard and
// under the scheduler's name.
func (c *Cluster) PatchStatus(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	patch, err := json.Marshal(map[string]v1.PodStatus{"status": pod.Status})
	if err != nil {
		return nil, err
	}
	return c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: "kube-scheduler"}, "status")
}

// Bind binds pod to a node, which need not exist.
func (c *Cluster) Bind(ctx context.Context, pod *v1.Pod, node string) error {
	return c.Client.CoreV1().Pods(pod.Namespace).Bind(ctx,
		&v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: v1.ObjectReference{Kind: "Node", Name: node}}, metav1.CreateOptions{})
}

// LeastRules is all that resetting pods needs.
func LeastRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{""}, Resources: []string{"pods/status"}, Verbs: []string{"patch"}},
	}
}

// NewUser creates a ServiceAccount and a Role, both called name, and binds them.
func (c *Cluster) NewUser(ctx context.Context, namespace, name string, rules []rbacv1.PolicyRule) (*rest.Config, error) {
	meta, create := metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	_, err1 := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, &v1.ServiceAccount{ObjectMeta: meta}, create)
	_, err2 := c.Client.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, create)
	_, err3 := c.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}, create)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	return c.ConfigFor(ctx, namespace, name)
}

// ConfigFor returns a config with a ServiceAccount's token.
func (c *Cluster) ConfigFor(ctx context.Context, namespace, serviceAccount string) (*rest.Config, error) {
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, serviceAccount,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}
