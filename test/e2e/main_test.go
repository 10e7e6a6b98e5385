// Package e2e tests the library and the command against real control planes.
package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

var (
	// shared has no scheduler: tests write the verdicts, each in its own namespace.
	shared *controlplane.Cluster
	// spare has the control planes for tests that need one to themselves.
	spare controlplane.Pool
	// binary is the command, built with the race detector.
	binary string
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	ctrllog.SetLogger(logr.Discard())
	if shared, err = controlplane.Start(context.Background()); err != nil {
		return err
	}
	defer shared.Stop()
	defer spare.Stop()
	if binary, err = controlplane.BuildWithRace(context.Background(), "cmd/unschedwatch"); err != nil {
		return err
	}
	fmt.Println("Kubernetes", shared.Version)
	m.Run()
	return nil
}
