// Command fetch makes sure that the control plane's programs are there, and
// prints their folder.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

func main() {
	dir, err := controlplane.Binaries(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
