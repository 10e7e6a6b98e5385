package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save what the other commands read of a cluster, for -f",
		Long: `Save what the other commands read of a cluster, from all namespaces, as JSON.
It goes to stdout, or to FILE, which is gzipped if its name ends in .gz.

It keeps names, labels, selectors, amounts and the messages of conditions and Events.
It keeps no image, env, command, args, probe or unknown annotation, and reads no Secret.`,
		Example: a.examples(
			"# Save the cluster, and ask about it later", "snapshot cluster.json.gz", "explain -f cluster.json.gz",
			"# See what it holds", "snapshot | less"),
		Args: cobra.MaximumNArgs(1),
		RunE: a.runSnapshot,
	}
	cmd.Flags().BoolP("all-namespaces", "A", false, "accepted as in kubectl: a snapshot is always of all namespaces")
	return cmd
}

func (a *app) runSnapshot(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	if cmd.Flags().Changed("namespace") {
		return badInputf("a snapshot is of all namespaces, since their pods share the nodes; leave out -n, and give it to explain or plan")
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	if err := client.probe(ctx); err != nil {
		return err
	}

	var result snapshot.Result
	write := func(to io.Writer) (err error) {
		result, err = snapshot.Write(ctx, client, to, snapshot.Options{Clock: clock.RealClock{}, Progress: a.countObjects})
		return err
	}
	place := "stdout"
	if len(args) == 0 || args[0] == "-" {
		err = write(a.stdout)
	} else {
		place = args[0]
		defer a.showProgress("Reading the cluster")()
		err = snapshot.ToFile(place, write)
	}
	switch {
	case errors.Is(err, snapshot.ErrBadPath):
		return badInput(err)
	case err != nil:
		return fmt.Errorf("no snapshot was saved: %w", err)
	}

	for _, note := range source.DescribeUnread(result.Unread, "Some answers from this snapshot will be unknown") {
		a.note(note)
	}
	a.notef("Saved %s to %s. It has names, labels and messages, so look through it before you share it.", units.Count(result.Objects, "object"), place)
	return nil
}
