package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const (
	// BinariesEnv names a folder with etcd, kube-apiserver, kube-scheduler, kube-controller-manager and kubectl.
	BinariesEnv = "UNSCHEDWATCH_BINARIES"
	// VersionEnv names a minor version of Kubernetes, such as 1.31.
	VersionEnv = "UNSCHEDWATCH_K8S"

	// Newest is the version that is built from the modules in go.mod.
	Newest        = "1.37"
	newestRelease = "v1.37.2"
	newestConda   = "1.34"
)

func condaRelease(minor string) string {
	return map[string]string{"1.25": "1.25.3", "1.29": "1.29.4", "1.31": "1.31.4", "1.32": "1.32.3", "1.34": "1.34.3"}[minor]
}

// Binaries returns a folder with the control plane's programs. It installs or
// builds them once, into the user's cache.
func Binaries(ctx context.Context) (string, error) {
	if dir := os.Getenv(BinariesEnv); dir != "" {
		if err := checkPrograms(dir); err != nil {
			return "", fmt.Errorf("%s: %w", BinariesEnv, err)
		}
		return filepath.Abs(dir)
	}
	version, conda := os.Getenv(VersionEnv), findConda()
	switch {
	case version == Newest, version == "" && conda == "":
		return cached(newestRelease, func(dir string) error { return build(ctx, dir) })
	case version == "":
		version = newestConda
	case condaRelease(version) == "":
		return "", fmt.Errorf("%s=%s: want 1.25, 1.29, 1.31, 1.32, 1.34 or %s", VersionEnv, version, Newest)
	}
	release := condaRelease(version)
	return cached("v"+release, func(dir string) error {
		if conda == "" {
			return fmt.Errorf("version %s needs micromamba, mamba or conda on PATH, or %s", version, BinariesEnv)
		}
		fmt.Fprintf(os.Stderr, "Installing Kubernetes %s from conda-forge into %s.\n", release, dir)
		err := run(exec.CommandContext(ctx, conda, "create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+release, "kubernetes-client="+condaRelease(newestConda), "etcd"))
		if err != nil {
			return fmt.Errorf("%w\nTo build from source instead, set %s=%s", err, VersionEnv, Newest)
		}
		return nil
	})
}

func checkPrograms(dir string) error {
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// cached returns the folder bin of a control plane that fill has installed, now or earlier.
func cached(name string, fill func(dir string) error) (bin string, err error) {
	err = inCache("kubernetes-"+name, func(dir string) error {
		bin = filepath.Join(dir, "bin")
		complete := filepath.Join(dir, "complete")
		if _, err := os.Stat(complete); err == nil && checkPrograms(bin) == nil {
			return nil
		}
		if err := errors.Join(os.RemoveAll(dir), fill(dir)); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o600)
	})
	return bin, err
}

// inCache calls work with the path of a folder in the user's cache, which may not exist yet.
// Several test binaries may ask at the same time, and only one at a time gets it.
func inCache(name string, work func(dir string) error) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(cache, "unschedwatch", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return work(dir)
}

func build(ctx context.Context, dir string) error {
	fmt.Fprintf(os.Stderr, "Building Kubernetes %s and etcd from source into %s.\nThis happens once, and takes about 8 minutes on two cores.\n", newestRelease, dir)
	const pkg = "k8s.io/component-base/version"
	bin := filepath.Join(dir, "bin")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", bin+string(filepath.Separator),
		"-ldflags", fmt.Sprintf("-s -w -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", pkg, newestRelease, Newest[2:]), "tool")
	cmd.Dir = filepath.Join(Root(), "test")
	if err := run(cmd); err != nil {
		return err
	}
	return os.Rename(filepath.Join(bin, "server"), filepath.Join(bin, "etcd"))
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
