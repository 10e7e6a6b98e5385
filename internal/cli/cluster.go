package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As in kubectl.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// probeTimeout bounds the first request, which any live server answers at once.
const probeTimeout = 10 * time.Second

// clusterFlags are kubectl's flags for finding a cluster.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	timeout    string
	// requestTimeout is timeout, once a client has been made.
	requestTimeout time.Duration
}

func (f *clusterFlags) bind(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	// The time-out stays out of the overrides: there it would cut watches, and
	// would keep client-go from falling back to the in-cluster config.
	flags.StringVar(&f.timeout, clientcmd.FlagTimeout, "30s", "Time limit for one request, other than a watch; 0 is none")

	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.Timeout = clientcmd.FlagInfo{}
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "Only pods in this namespace"
	clientcmd.BindOverrideFlags(&f.overrides, flags, names)

	// These two are kubectl's own, and not client-go's.
	flags.String("cache-dir", "", "Accepted as in kubectl, and not used: nothing is cached")
	f.overrides.AuthInfo.ImpersonateUserExtra = map[string][]string{}
	flags.Func("as-user-extra", "Extra `key=value` of the user to impersonate; repeatable", func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found || key == "" {
			return errors.New("want key=value")
		}
		extra := f.overrides.AuthInfo.ImpersonateUserExtra
		extra[key] = append(extra[key], value)
		return nil
	})
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

// cluster is a client for one API server.
type cluster struct {
	kubernetes.Interface
	host string
	// namespace is that of -n, of the context, or of the pod that we run in.
	namespace string
	timeout   time.Duration
}

// client makes a client, without talking to the server.
func (a *app) client() (*cluster, error) {
	timeout, err := clientcmd.ParseTimeout(a.cluster.timeout)
	if err != nil || timeout < 0 {
		return nil, badInputf("--request-timeout is %q, but must be a duration such as 30s, or 0", a.cluster.timeout)
	}
	a.cluster.requestTimeout = timeout
	loader := a.cluster.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig names a cluster; pass --kubeconfig, --context or --server, or set KUBECONFIG")
	}
	if err != nil {
		return nil, badInputf("load the kubeconfig: %w; check --kubeconfig, KUBECONFIG and --context", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, badInputf("load the kubeconfig: %w", err)
	}

	// client-go drops impersonation from an in-cluster config, and would act with the pod's own rights.
	switch user := a.cluster.overrides.AuthInfo; {
	case user.Impersonate != "" && config.Impersonate.UserName == "":
		config.Impersonate = rest.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra}
	case config.Impersonate.UserName == "" && (user.ImpersonateUID != "" || len(user.ImpersonateGroups)+len(user.ImpersonateUserExtra) > 0):
		return nil, badInputf("--as-group, --as-uid and --as-user-extra go with --as")
	}
	config.UserAgent = "unschedwatch/" + a.version
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.QPS = -1 // --write-qps and --workers set the pace.
	if timeout > 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return timeLimit{next, timeout} })
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, badInputf("use the kubeconfig: %w", err)
	}
	return &cluster{client, config.Host, namespace, timeout}, nil
}

// probe tells whether the server answers. An informer would retry in silence.
func (c *cluster) probe(ctx context.Context) error {
	// A limit above the default is taken to mean a slow link.
	ctx, cancel := context.WithTimeoutCause(ctx, max(probeTimeout, c.timeout/3), noAnswerError{max(probeTimeout, c.timeout/3)})
	defer cancel()
	err := c.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	// Any answer will do. The requests that matter give better errors.
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
		return fmt.Errorf("cannot reach the API server at %s: %w", c.host, err)
	}
	return nil
}
