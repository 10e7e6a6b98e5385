package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As in kubectl.
	"k8s.io/client-go/tools/clientcmd"
)

// probeTimeout bounds the first request, which any live server answers at once.
const probeTimeout = 10 * time.Second

// clusterFlags are kubectl's flags for finding a cluster.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	timeout    string
}

func (f *clusterFlags) bind(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "path to the kubeconfig file")
	// The time-out stays out of the overrides: there it would cut watches, and
	// would keep client-go from falling back to the in-cluster config.
	flags.StringVar(&f.timeout, clientcmd.FlagTimeout, "30s", "time limit for one request, other than a watch; 0 is none")

	all := clientcmd.RecommendedConfigOverrideFlags("")
	var names clientcmd.ConfigOverrideFlags
	names.CurrentContext, names.ContextOverrideFlags.Namespace = all.CurrentContext, all.ContextOverrideFlags.Namespace
	names.CurrentContext.Description = "kubeconfig context to use"
	names.ContextOverrideFlags.Namespace.Description = "only pods in this namespace"
	names.AuthOverrideFlags.Impersonate = all.AuthOverrideFlags.Impersonate
	names.AuthOverrideFlags.Impersonate.Description = "user to impersonate"
	clientcmd.BindOverrideFlags(&f.overrides, flags, names)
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
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.cluster.kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &a.cluster.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig names a cluster; pass --kubeconfig or --context, or set KUBECONFIG")
	}
	if err != nil {
		return nil, badInputf("load the kubeconfig: %w; check --kubeconfig, KUBECONFIG and --context", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, badInputf("load the kubeconfig: %w", err)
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
