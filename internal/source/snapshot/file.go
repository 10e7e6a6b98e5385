package snapshot

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// ErrBadPath is wrapped by the error for a file that cannot be created.
var ErrBadPath = errors.New("cannot write the snapshot there")

// ToFile calls write with a file that only its owner may read, and gzips it if the name ends in .gz.
// The file takes the place of path only once it is whole. A device or a pipe is written to as it is.
func ToFile(path string, write func(io.Writer) error) error {
	if strings.HasSuffix(strings.ToLower(path), ".gz") {
		write = gzipped(write)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		special, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadPath, err)
		}
		return errors.Join(write(special), special.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}

	// It is hidden, so that a read of the folder passes it over if this process is killed.
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrBadPath, path, cmp.Or(errors.Unwrap(err), err))
	}
	if err = write(partial); err == nil {
		err = partial.Sync()
	}
	if err = errors.Join(err, partial.Close()); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return nil
}

func gzipped(write func(io.Writer) error) func(io.Writer) error {
	return func(to io.Writer) error {
		zipper, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // It fails only for an unknown level.
		if err := write(zipper); err != nil {
			return err
		}
		return zipper.Close()
	}
}
