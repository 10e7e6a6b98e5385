// Package controlplane runs a real etcd, kube-apiserver, kube-scheduler and
// kube-controller-manager on loopback, with RBAC on. There is no kubelet, so
// nodes are plain objects and pods never run.
//
// It manages the processes itself, and not through envtest, because tests need
// to kill, restart and pause each of them.
package controlplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const startTimeout = 5 * time.Minute

// Cluster is one control plane.
type Cluster struct {
	// Client, Config and Kubeconfig are an administrator's.
	Client     kubernetes.Interface
	Config     *rest.Config
	Kubeconfig string
	// Version is like "v1.34.3", and Minor like 34.
	Version string
	Minor   int
	// Dir holds the data and logs. Bin holds the programs.
	Dir, Bin string
	EtcdURL  string

	etcd, apiServer, scheduler, controllers *Process
}

// Start starts etcd and the API server. The scheduler and the controllers are started separately.
func Start(ctx context.Context) (*Cluster, error) {
	bin, err := Binaries(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Bin: bin}
	if c.Dir, err = os.MkdirTemp("", "unschedwatch-cluster-"); err != nil {
		return nil, err
	}
	startAPIServer := func(ctx context.Context) error { return c.StartAPIServer(ctx) }
	for _, step := range []func(context.Context) error{c.startEtcd, c.makeCredentials, startAPIServer, c.readVersion} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop kills the processes and removes their data.
func (c *Cluster) Stop() {
	c.controllers.Kill()
	c.scheduler.Kill()
	c.apiServer.Kill()
	c.etcd.Kill()
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) start(ctx context.Context, name string, args ...string) (*Process, error) {
	return StartProcess(exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(c.Bin, name), args...), c.path(name+".log"))
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	client, err1 := FreeAddress(ctx)
	peer, err2 := FreeAddress(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	c.EtcdURL = "http://" + client
	var err error
	c.etcd, err = c.start(ctx, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+c.EtcdURL, "--advertise-client-urls="+c.EtcdURL, "--listen-peer-urls=http://"+peer)
	return err
}

func (c *Cluster) makeCredentials(ctx context.Context) error {
	address, err1 := FreeAddress(ctx)
	certificate, key, err2 := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, err3 := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	token := rand.Text()
	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	c.Kubeconfig = c.path("kubeconfig")
	var err error
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return errors.Join(err,
		os.WriteFile(c.path("tls.crt"), certificate, 0o600),
		os.WriteFile(c.path("tls.key"), key, 0o600),
		os.WriteFile(c.path("signing.key"), signingKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.Kubeconfig, c.Config, "default"))
}

// StartAPIServer starts the API server, always on the same address, and waits for it.
func (c *Cluster) StartAPIServer(ctx context.Context, args ...string) error {
	_, port, err := net.SplitHostPort(strings.TrimPrefix(c.Config.Host, "https://"))
	if err != nil {
		return err
	}
	c.apiServer, err = c.start(ctx, "kube-apiserver", append(slices.Clip(args), "--etcd-servers="+c.EtcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+c.path("tls.crt"), "--tls-private-key-file="+c.path("tls.key"),
		"--token-auth-file="+c.path("tokens.csv"), "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer="+c.Config.Host, "--service-account-key-file="+c.path("signing.key"),
		"--service-account-signing-key-file="+c.path("signing.key"),
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount")...)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-c.apiServer.Exited():
			return false, errors.New("it exited")
		case <-c.etcd.Exited():
			return false, fmt.Errorf("etcd exited:\n%s", tail(c.etcd.Log()))
		default:
		}
		get := func(path string) bool {
			return c.Client.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error() == nil
		}
		return get("/readyz") && get("/api/v1/namespaces/default"), nil
	})
	if err != nil {
		return fmt.Errorf("start kube-apiserver: %w\n%s", err, tail(c.apiServer.Log()))
	}
	return nil
}

// KillAPIServer kills the API server. Its data stays in etcd.
func (c *Cluster) KillAPIServer() { c.apiServer.Kill() }

func (c *Cluster) readVersion(context.Context) error {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.Version = version.GitVersion
	_, err = fmt.Sscanf(c.Version, "v1.%d", &c.Minor)
	return err
}

// StartScheduler starts the scheduler. It takes a second or so to begin work.
func (c *Cluster) StartScheduler(ctx context.Context, args ...string) (err error) {
	c.scheduler, err = c.start(ctx, "kube-scheduler",
		append([]string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}, args...)...)
	return err
}

// StartControllers starts the controller manager, with only the named controllers if any are.
// Otherwise it leaves out those that would take a node without a kubelet to be lost.
func (c *Cluster) StartControllers(ctx context.Context, only ...string) (err error) {
	controllers := cmp.Or(strings.Join(only, ","), "*,-nodelifecycle,-attachdetach")
	c.controllers, err = c.start(ctx, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers="+controllers, "--pvclaimbinder-sync-period=1s", "--kube-api-qps=200", "--kube-api-burst=200",
		"--flex-volume-plugin-dir="+c.path("plugins"))
	return err
}

// SchedulerExited reports whether the scheduler has exited, with the end of its log.
func (c *Cluster) SchedulerExited() (log string, exited bool) {
	select {
	case <-c.scheduler.Exited():
		return tail(c.scheduler.Log()), true
	default:
		return "", false
	}
}

// PauseScheduler freezes the scheduler.
func (c *Cluster) PauseScheduler() { c.scheduler.Signal(syscall.SIGSTOP) }

// ResumeScheduler undoes PauseScheduler.
func (c *Cluster) ResumeScheduler() { c.scheduler.Signal(syscall.SIGCONT) }

// WriteKubeconfig saves config's server and token, with a default namespace.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		CurrentContext: "test",
	}, path)
}

func tail(log string) string { return log[max(0, len(log)-3000):] }
