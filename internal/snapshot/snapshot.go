// Package snapshot reads pods and nodes from the files that people save.
//
// It streams, and keeps only trimmed nodes, the pods that wait for one, and on
// request a model of the rest. Memory follows those and not the size of the input.
package snapshot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/podset"
	"github.com/unschedwatch/unschedwatch/internal/trim"
)

// Limits, which docs/dumps.md states. The API server stores no object over 1.5
// MiB, and pods nest about 15 deep.
const (
	maxObjectBytes = 16 << 20
	maxDepth       = 200
	maxKept        = 1_000_000
)

const saveAgain = "save it again with: kubectl get pods,nodes -A -o json"

// Snapshot is the pods and nodes read so far. If one appears twice, the last counts.
type Snapshot struct {
	named   []string
	trimmer *trim.Pods
	pods    map[types.NamespacedName]*v1.Pod
	nodes   map[string]*v1.Node
	model   model
	related related
	sawPods bool
	// visit, if set, is shown each object. With visitsOnly, nothing is kept.
	visit      func(Object) error
	visitsOnly bool
	// unapplied counts the workloads that no API server has stored.
	unapplied int
	objects   int // Kubernetes objects and lists, of any kind.
}

// New returns an empty Snapshot. It keeps the named pods even if they are bound.
func New(named ...string) *Snapshot {
	s := &Snapshot{named: named, trimmer: trim.NewPods(), pods: map[types.NamespacedName]*v1.Pod{}, nodes: map[string]*v1.Node{}, related: newRelated()}
	s.Fill(nil, nil)
	return s
}

// Pods returns the pods in the lister's order.
func (s *Snapshot) Pods() []*v1.Pod {
	pods := slices.Collect(maps.Values(s.pods))
	podset.Sort(pods, conditions.TransitionTime)
	return pods
}

// Nodes returns the nodes by name, or nil if the input had none.
func (s *Snapshot) Nodes() []*v1.Node {
	return slices.SortedFunc(maps.Values(s.nodes), func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
}

// SawPods reports whether the input had any pod, or shows that there was none to save.
func (s *Snapshot) SawPods() bool {
	return s.sawPods || (s.model.isWhole() && !s.model.implied.Has(fit.Pods))
}

// ReadPath reads a file, or the JSON and YAML files anywhere in a folder.
func (s *Snapshot) ReadPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return s.readFile(path)
	}
	found := false
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if hidden := name != "." && strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if hidden || entry.IsDir() || !isDumpName(name) {
			return nil
		}
		found = true
		return s.readFile(filepath.Join(path, name))
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder has no .json, .jsonl, .ndjson, .yaml or .yml file; name the files one by one", path)
	}
	return err
}

func isDumpName(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return slices.Contains([]string{".json", ".jsonl", ".ndjson", ".yaml", ".yml"}, extension)
}

func (s *Snapshot) readFile(path string) error {
	f, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return s.Read(path, f)
}

// Read reads one input. Errors give name and the line.
func (s *Snapshot) Read(name string, r io.Reader) error {
	in, err := decode(r)
	if err != nil {
		return fmt.Errorf("%s: %w%s", name, err, s.advice())
	}
	if looksLikeTar(in) {
		return fmt.Errorf("%s: this is a tar archive; unpack it, and give the folder", name)
	}
	before := s.objects
	sc := &scanner{in: in, line: 1}
	if looksLikeJSON(in) {
		err = s.readJSON(sc)
	} else {
		err = s.readYAML(sc)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file is cut off")
	}
	if err == nil && s.objects == before {
		sc.line, err = 1, errors.New("the file is empty, or holds no Kubernetes object")
	}
	if err != nil {
		return fmt.Errorf("%s: line %d: %w%s", name, sc.line, err, s.advice())
	}
	return nil
}

func (s *Snapshot) advice() string {
	if s.visitsOnly {
		return ""
	}
	return "; " + saveAgain
}

// decode undoes gzip and UTF-16, and drops a byte order mark.
func decode(r io.Reader) (*bufio.Reader, error) {
	const bufferBytes = 64 << 10
	in := bufio.NewReaderSize(r, bufferBytes)
	if head, _ := in.Peek(2); bytes.Equal(head, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is cut off or damaged: %w", err)
		}
		in = bufio.NewReaderSize(unzipped, bufferBytes)
	}
	var order unicode.Endianness
	switch head, _ := in.Peek(3); {
	case len(head) < 3:
		return in, nil
	case string(head) == byteOrderMark:
		_, err := in.Discard(len(head))
		return in, err
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		order = unicode.LittleEndian
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		order = unicode.BigEndian
	default:
		return in, nil
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), bufferBytes), nil
}

func looksLikeJSON(in *bufio.Reader) bool {
	head, _ := in.Peek(in.Size())
	head = bytes.TrimSpace(head)
	return len(head) > 0 && (head[0] == '{' || head[0] == '[')
}

func looksLikeTar(in *bufio.Reader) bool {
	const magicOffset = 257
	head, _ := in.Peek(magicOffset + len("ustar"))
	return len(head) > magicOffset && string(head[magicOffset:]) == "ustar" && bytes.IndexByte(head, 0) >= 0
}
