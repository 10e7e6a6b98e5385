package cli

import (
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/app/monitor"
)

type monitorCommand struct {
	*app
	selection                      selectionFlags
	policy                         policyFlags
	writes                         writeFlags
	fit, check, reset, leaderElect bool
	lease                          monitor.Lease
	metricsAddress, statusAddress  string
}

func (a *app) monitorCommand() *cobra.Command {
	c := &monitorCommand{app: a}
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Serve metrics, health and a status page; with --reset, run the reset loop",
		Long: `Watch the pods that wait for a node, in all namespaces unless -n is given. Log
their changes of state, and serve metrics, health checks and a status page.

By default it goes by the scheduler's messages. With --fit it follows the whole
cluster, and gives the answers of explain and plan. With --check it also says
what is at risk, as check does, and what a drain of each node would do.

It writes only with --reset. On SIGTERM, SIGHUP or Ctrl-C it then first restores
its outstanding resets, for at most 10s.`,
		Example: a.examples(
			"# Read-only; the page is at http://127.0.0.1:9791", "monitor",
			"# With root causes, fixes and the nodes needed", "monitor --fit",
			"# And with what would not survive a restart, a drain or a lost zone", "monitor --check",
			"# Reset the verdicts that a new node puts in doubt, from one of several replicas", "monitor --reset --on-new-nodes --leader-elect"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.selection.bind(cmd)
	c.policy.bind(cmd)
	c.writes.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&c.fit, "fit", false, "also follow the nodes, running pods, storage, Events and workloads of all namespaces, to give root causes and the nodes needed")
	flags.BoolVar(&c.check, "check", false, "also run the checks of the command check, at a low pace; implies --fit")
	flags.BoolVar(&c.reset, "reset", false, "run the reset loop")
	flags.StringVar(&c.metricsAddress, "metrics-address", "127.0.0.1:9790", "address for /metrics, /healthz and /readyz; empty is off")
	flags.StringVar(&c.statusAddress, "status-address", "127.0.0.1:9791", "address for the page and its JSON, which show pod names to anyone; empty is off")
	flags.BoolVar(&c.leaderElect, "leader-elect", false, "with --reset, write only while holding a Lease")
	flags.StringVar(&c.lease.Name, "leader-elect-resource-name", "unschedwatch", "name of the Lease")
	flags.StringVar(&c.lease.Namespace, "leader-elect-resource-namespace", "", "namespace of the Lease (default: that of -n, the context or the pod)")
	durationVar(cmd, &c.lease.Duration, "leader-elect-lease-duration", 15*time.Second, "how long others wait for a silent leader")
	return cmd
}

func (c *monitorCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	policy, err := c.policy.policy(cmd, clock.RealClock{})
	if err != nil {
		return err
	}
	options := monitor.Options{Version: c.version, Context: c.cluster.overrides.CurrentContext, Write: c.reset}
	if options.Reset, err = c.writes.options(policy, clock.RealClock{}); err != nil {
		return err
	}
	selected, err := c.selection.resolve(c.app)
	if err != nil {
		return err
	}
	if c.lease.Duration < time.Second || c.lease.Duration%time.Second != 0 {
		return badInputf("--leader-elect-lease-duration must be a whole number of seconds, and at least 1s")
	}
	elects := c.leaderElect && c.reset && !c.writes.dryRun
	if elects && len(validation.IsDNS1123Subdomain(c.lease.Name)) > 0 {
		return badInputf("--leader-elect-resource-name %q is not a name: use lower-case letters, digits, '-' and '.'", c.lease.Name)
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	options.Pods, options.Probe = listerOptions(selected), client.probe
	if c.fit || c.check {
		options.Fit, options.Check = new(fitOptions()), c.check
	}

	if c.writes.dryRun && !c.reset {
		klog.FromContext(ctx).Info("Ignoring --dry-run: add --reset to see what the loop would write")
	}
	if c.writes.nudge && !c.reset {
		klog.FromContext(ctx).Info("Ignoring --nudge, because nothing is reset without --reset")
	}
	if elects {
		if options.Lease = &c.lease; c.lease.Namespace == "" {
			c.lease.Namespace = client.namespace
		}
	} else if c.leaderElect {
		klog.FromContext(ctx).Info("Not standing for leader, because this process does not write")
	}
	if options.Metrics, err = listen(cmd, "metrics-address", c.metricsAddress); err != nil {
		return err
	}
	if options.Status, err = listen(cmd, "status-address", c.statusAddress); err != nil {
		if options.Metrics != nil {
			_ = options.Metrics.Close()
		}
		return err
	}
	c.favorMemory(modelGCPercent)
	options.AroundCheck = func(check func()) {
		c.favorMemory(backgroundCheckGCPercent)
		defer c.favorMemory(modelGCPercent)
		check()
	}
	c.outliveReaders()
	return monitor.Run(ctx, client, options)
}

// listen returns no listener for an empty address.
func listen(cmd *cobra.Command, flag, address string) (listener net.Listener, err error) {
	if address != "" {
		if listener, err = new(net.ListenConfig).Listen(cmd.Context(), "tcp", address); err != nil {
			err = badInputf("--%s: %w; give a free HOST:PORT, or an empty value to turn it off", flag, err)
		}
	}
	return listener, err
}
