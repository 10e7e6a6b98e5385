package controlplane

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Build compiles a main package, given by its path from [Root], into dir.
func Build(ctx context.Context, dir, pkg string, flags ...string) (string, error) {
	binary := filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", append(append([]string{"build", "-o", binary}, flags...), ".")...)
	cmd.Dir = filepath.Join(Root(), pkg)
	return binary, run(cmd)
}

// BuildWithRace is like [Build], with the race detector. All suites share the result,
// in the checkout's folder bin, and go links it again only if its source has changed.
func BuildWithRace(ctx context.Context, pkg string) (binary string, err error) {
	err = inCache("race-build", func(string) error {
		binary, err = Build(ctx, filepath.Join(Root(), "bin", "race"), pkg, "-race")
		return err
	})
	return binary, err
}

// BuildRelease compiles the command as it was at a commit. It lies at the top of
// that commit's source, in a folder of the user's cache that .ci/apidiff uses too.
func BuildRelease(ctx context.Context, commit string) (binary string, err error) {
	err = inCache("release-"+commit, func(dir string) error {
		binary = filepath.Join(dir, "unschedwatch")
		if err := run(exec.CommandContext(ctx, filepath.Join(Root(), ".ci", "checkout"), commit, dir)); err != nil {
			return err
		}
		return run(exec.CommandContext(ctx, "go", "build", "-C", dir, "-buildvcs=false", "./cmd/unschedwatch"))
	})
	return binary, err
}
