// Command unschedwatch lists, explains, resets and waits for the pods that the
// Kubernetes scheduler cannot place.
package main

import (
	"os"

	"github.com/unschedwatch/unschedwatch/internal/cli"
)

// version is set by release builds. Otherwise it comes from the module.
var version string

func main() { os.Exit(cli.Main(version)) }
