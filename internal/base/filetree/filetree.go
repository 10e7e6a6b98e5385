// Package filetree visits the files of a folder, a tar archive or a zip archive as
// streams. It unpacks nothing to disk, and undoes gzip wherever it finds it.
package filetree

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Why a file within a folder or an archive has no content.
var (
	ErrHidden     = errors.New("it is hidden")
	ErrNotRegular = errors.New("it is a link or a special file")
	ErrArchive    = errors.New("it is an archive, which is read only if it is given by name")
)

// File is one file. It is valid until the visit returns.
type File struct {
	// Path names the file to the user. An archive stands in it as a folder would.
	Path string
	// Name is its path within the folder or archive, with slashes. It is empty
	// if the input itself is a plain file.
	Name string
	// Content is nil if Err is set.
	Content *bufio.Reader
	Err     error
}

// Visit is shown each file. Its error ends the walk, and is returned as it is.
type Visit func(File) error

// Walk visits the file at root, or the files within it. In a folder it follows links.
func Walk(root string, visit Visit) error {
	f, err := os.Open(filepath.Clean(root))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return tree{root, visit}.walkFolder(".", sets.New[string]())
	}
	return Read(root, f, visit)
}

// Read is like [Walk], for an input that is open already.
func Read(root string, r io.Reader, visit Visit) error {
	content, err := gunzip(r)
	switch {
	case err == nil && isTar(content):
		return tree{root, visit}.walkTar(content)
	case err == nil && isZip(content):
		return tree{root, visit}.walkZip(r)
	default:
		return visit(File{Path: root, Content: content, Err: err})
	}
}

type tree struct {
	root  string
	visit Visit
}

// visitFile takes the results of opening a file.
func (t tree) visitFile(name string, r io.Reader, err error) error {
	f := File{Path: filepath.Join(t.root, name), Name: path.Clean("/" + name)[1:], Err: err}
	if strings.HasPrefix(path.Base(name), ".") {
		f.Err = ErrHidden
	}
	if f.Err == nil {
		f.Content, f.Err = gunzip(r)
	}
	if f.Err == nil && (isTar(f.Content) || isZip(f.Content)) {
		f.Content, f.Err = nil, ErrArchive
	}
	return t.visit(f)
}

func (t tree) openAndVisit(name string, open func() (io.ReadCloser, error)) error {
	r, err := open()
	if err == nil {
		defer func() { _ = r.Close() }()
	}
	return t.visitFile(name, r, err)
}

// walkFolder enters each folder once, however many links lead to it.
func (t tree) walkFolder(folder string, entered sets.Set[string]) error {
	absolute, err := filepath.Abs(filepath.Join(t.root, folder))
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(absolute)
	if err != nil || entered.Has(target) {
		return err
	}
	entered.Insert(target)
	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, onDisk := path.Join(folder, entry.Name()), filepath.Join(target, entry.Name())
		info, err := os.Stat(onDisk)
		switch {
		case err != nil, strings.HasPrefix(entry.Name(), "."):
			err = t.visitFile(name, nil, err)
		case info.IsDir():
			err = t.walkFolder(name, entered)
		case info.Mode().IsRegular():
			err = t.openAndVisit(name, func() (io.ReadCloser, error) { return os.Open(onDisk) })
		default:
			err = t.visitFile(name, nil, ErrNotRegular)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tree) walkTar(content *bufio.Reader) error {
	// A whole archive has an end mark. Package tar would take a cut between two files for one.
	archive := tar.NewReader(io.MultiReader(content, cutOff{}))
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return t.finishTar(content)
		case err != nil:
			return t.damaged(err)
		case header.Typeflag == tar.TypeReg:
			err = t.visitFile(header.Name, archive, nil)
		case header.Typeflag != tar.TypeDir:
			err = t.visitFile(header.Name, nil, ErrNotRegular)
		}
		if err != nil {
			return err
		}
	}
}

// finishTar reads the padding and gzip's checksum, or any archive that was joined to the first.
func (t tree) finishTar(content *bufio.Reader) error {
	for {
		switch b, err := content.ReadByte(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return t.damaged(err)
		case b != 0:
			_ = content.UnreadByte() // It cannot fail after a read.
			return t.walkTar(content)
		}
	}
}

type cutOff struct{}

func (cutOff) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func (t tree) walkZip(r io.Reader) error {
	const encrypted = 1 // A flag of a file.
	var size int64
	file, isFile := r.(*os.File)
	if isFile {
		size, _ = file.Seek(0, io.SeekEnd) // A pipe has no end to seek, and so no size.
	}
	if size <= 0 {
		return fmt.Errorf("%s: a zip archive has its index at the end, so it cannot be read from a pipe; give its path", t.root)
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return t.damaged(err)
	}
	for _, member := range archive.File {
		name := strings.ReplaceAll(member.Name, `\`, "/") // Windows PowerShell writes backslashes.
		switch {
		case member.Flags&encrypted != 0:
			err = fmt.Errorf("%s: the archive has a password; unpack it, and give the folder", t.root)
		case member.Mode()&fs.ModeSymlink != 0:
			err = t.visitFile(name, nil, ErrNotRegular)
		case !strings.HasSuffix(name, "/"):
			err = t.openAndVisit(name, member.Open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tree) damaged(err error) error {
	return fmt.Errorf("%s: the archive is cut off or damaged: %w", t.root, err)
}

func gunzip(r io.Reader) (*bufio.Reader, error) {
	content := bufio.NewReader(r)
	if !hasAt(content, 0, "\x1f\x8b") {
		return content, nil
	}
	unzipped, err := gzip.NewReader(content)
	if err != nil {
		return nil, fmt.Errorf("the gzip header is cut off or damaged: %w", err)
	}
	return bufio.NewReader(unzipped), nil
}

func isTar(r *bufio.Reader) bool { return hasAt(r, 257, "ustar\x00") || hasAt(r, 257, "ustar  \x00") }

func isZip(r *bufio.Reader) bool { return hasAt(r, 0, "PK\x03\x04") || hasAt(r, 0, "PK\x05\x06") }

func hasAt(r *bufio.Reader, offset int, magic string) bool {
	head, _ := r.Peek(offset + len(magic))
	return len(head) == offset+len(magic) && bytes.HasSuffix(head, []byte(magic))
}
