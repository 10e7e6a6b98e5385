// Command demo shows unschedwatch at work on a real control plane on loopback.
// With KEEP=1 it leaves the cluster up until Ctrl-C.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

const columns = `custom-columns=NAME:.metadata.name,SCHEDULED:.status.conditions[0].status,REASON:.status.conditions[0].reason,NODE:.spec.nodeName`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	say("Starting etcd, kube-apiserver and kube-scheduler on loopback.")
	cluster, err := controlplane.Start(ctx)
	if err != nil {
		return err
	}
	defer say("Stopped the control plane and removed its data.")
	defer cluster.Stop()
	if _, err := controlplane.Build(ctx, cluster.Dir, "cmd/unschedwatch"); err != nil {
		return err
	}
	if err := errors.Join(cluster.StartScheduler(ctx), os.Symlink(filepath.Join(cluster.Bin, "kubectl"), filepath.Join(cluster.Dir, "kubectl"))); err != nil {
		return err
	}
	d := &demo{Cluster: cluster}
	if err := d.play(ctx); err != nil {
		return err
	}
	if err := d.playDrain(ctx); err != nil {
		return err
	}
	if keep := os.Getenv("KEEP"); keep != "" && keep != "0" {
		say("The cluster stays up until Ctrl-C. In another terminal:")
		fmt.Printf("export KUBECONFIG=%s PATH=%s:$PATH\n", cluster.Kubeconfig, cluster.Dir)
		fmt.Println("kubectl run big --image=big --overrides='{\"spec\":{\"nodeSelector\":{\"disk\":\"ssd\"}}}' && unschedwatch explain")
		<-ctx.Done()
	}
	return nil
}

// demo keeps its first error, and does nothing after it.
type demo struct {
	*controlplane.Cluster
	err error
}

func (d *demo) play(ctx context.Context) error {
	say("Kubernetes " + d.Version + " is up. Two nodes and six pods arrive, and not all of the pods fit.")
	d.show(ctx, "kubectl", "create", "-f", "testdata/demo/nodes.yaml", "-f", "testdata/demo/pods.yaml")
	d.quietly(ctx, "unschedwatch", "wait", "-l", "app", "--count", "6", "--for", "judged", "--timeout", "1m")
	d.show(ctx, "unschedwatch", "list")
	d.show(ctx, "unschedwatch", "explain")
	if d.err != nil {
		return d.err
	}

	say("The loop sets stale verdicts to Unknown. Here stale means 2s old; the default is 5m.")
	args := []string{"monitor", "--reset", "--older-than", "2s", "--metrics-address=", "--status-address="}
	fmt.Printf("\n$ unschedwatch %s &\n", strings.Join(args, " "))
	loop, err := controlplane.StartProcess(d.command(context.WithoutCancel(ctx), "unschedwatch", args...), filepath.Join(d.Dir, "monitor.log"))
	if err != nil {
		return err
	}
	defer loop.Kill()
	d.err = d.waitForResets(ctx)
	d.show(ctx, "kubectl", "get", "pods", "-o", columns)
	if d.Minor <= 31 {
		say("Up to 1.31 the scheduler answers a reset at once, so the verdicts are already back.")
	} else {
		say("A reset does not make this scheduler retry. Without an answer, the loop would restore the verdicts after 1m.")
	}

	say("Which nodes would place them? First of the kinds that the cluster has, then with a pool that is at zero.")
	d.show(ctx, "unschedwatch", "plan")
	d.show(ctx, "unschedwatch", "plan", "--node-type", nodeTypeFile)

	say("The nodes of that plan join, and the scheduler places the pods.")
	if err := d.addPlannedNodes(ctx, "--node-type", nodeTypeFile); err != nil {
		return err
	}
	d.quietly(ctx, "unschedwatch", "wait", "-l", "app", "--for", "scheduled", "--timeout", "1m")
	d.show(ctx, "kubectl", "get", "pods", "-o", columns)
	loop.Signal(syscall.SIGTERM)
	if code := loop.Wait(); code != 0 {
		return fmt.Errorf("the loop exited with %d:\n%s", code, loop.Log())
	}
	say("From the loop's log:")
	for line := range strings.Lines(loop.Log()) {
		if _, text, _ := strings.Cut(line, "] "); strings.HasPrefix(text, `"Reset`) {
			fmt.Print(text)
		}
	}
	return d.err
}

func (d *demo) waitForResets(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := lister.Fetch(ctx, d.Client, lister.Options{}, conditions.Unschedulable)
		for _, pod := range pods {
			if !record.Of(pod).Valid() {
				return false, nil
			}
		}
		return true, err
	})
}

func (d *demo) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(d.Dir, name), args...)
	cmd.Dir, cmd.Env = controlplane.Root(), append(os.Environ(), "KUBECONFIG="+d.Kubeconfig, "KUBECACHEDIR="+filepath.Join(d.Dir, "cache"))
	return cmd
}

func (d *demo) quietly(ctx context.Context, name string, args ...string) (output []byte) {
	if d.err == nil {
		if output, d.err = d.command(ctx, name, args...).CombinedOutput(); d.err != nil {
			d.err = fmt.Errorf("%s %s: %w\n%s", name, args[0], d.err, output)
		}
	}
	return output
}

func (d *demo) show(ctx context.Context, name string, args ...string) {
	if output := d.quietly(ctx, name, args...); d.err == nil {
		fmt.Printf("\n$ %s %s\n%s", name, strings.NewReplacer(columns, "custom-columns=...", nodeColumns, "custom-columns=...").Replace(strings.Join(args, " ")), output)
	}
}

func say(text string) { fmt.Printf("\n== %s\n", text) }
