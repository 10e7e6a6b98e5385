package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
)

// Inputs names the files of a plan, besides those that stand for the cluster.
type Inputs struct {
	Manifests, NodeTypes []string
	// Stdin is read for the name "-".
	Stdin io.Reader
	// Namespace is for the objects that name none.
	Namespace string
	// Note is given what the user should be told, a sentence at a time.
	Note func(string)
}

func (in Inputs) readObjects(ctx context.Context, files []string, take func(runtime.Object) error) error {
	return manifest.Read(ctx, dump.Files{Paths: files, Stdin: in.Stdin}, in.Note, take)
}

func (in Inputs) readManifests(ctx context.Context) (*manifest.Objects, error) {
	objects := manifest.NewObjects(in.Namespace)
	if err := in.readObjects(ctx, in.Manifests, objects.Add); err != nil {
		return nil, err
	}
	if len(in.Manifests) > 0 && len(objects.Workloads()) == 0 {
		in.Note("Warning: the manifests have no Pod, and no workload that makes any.")
	}
	return objects, nil
}

func (in Inputs) readNodeTypes(ctx context.Context) (nodes []*v1.Node, err error) {
	take := func(object runtime.Object) error {
		node, isNode := object.(*v1.Node)
		if !isNode {
			return nil
		}
		if len(node.Status.Allocatable) == 0 {
			node.Status.Allocatable = node.Status.Capacity
		}
		switch size := node.Status.Allocatable; {
		case node.Name == "":
			return errors.New("the Node that starts here has no name")
		case size.Cpu().Sign() <= 0 || size.Memory().Sign() <= 0:
			return fmt.Errorf("the Node %s needs cpu and memory under status.allocatable", node.Name)
		}
		nodes = append(nodes, node)
		return nil
	}
	for _, file := range in.NodeTypes {
		before := len(nodes)
		if err := in.readObjects(ctx, []string{file}, take); err != nil {
			return nil, err
		}
		if len(nodes) == before {
			return nil, source.BadInput(fmt.Errorf("--node-type %s has no Node; start from the output of: kubectl get node NAME -o yaml", file))
		}
	}
	return nodes, nil
}

// checkTypeNames refuses namesakes, because a plan calls a kind by the name of a node.
func checkTypeNames(cluster *fit.Cluster, templates []*v1.Node) error {
	taken := sets.New[string]()
	for _, node := range cluster.Nodes() {
		taken.Insert(node.Name)
	}
	for _, template := range templates {
		if taken.Has(template.Name) {
			return source.BadInput(fmt.Errorf("the node type %s has the name of a node or of another type; rename it, so that the plan can tell them apart", template.Name))
		}
		taken.Insert(template.Name)
	}
	return nil
}

// withPlatformOf gives a template the labels for its operating system and architecture,
// if it lacks them and the cluster's nodes all agree. A kubelet would set them.
func withPlatformOf(cluster *fit.Cluster, template *v1.Node) *v1.Node {
	nodes := cluster.Nodes()
	for _, key := range []string{v1.LabelOSStable, v1.LabelArchStable} {
		differs := func(node *v1.Node) bool { return node.Labels[key] == "" || node.Labels[key] != nodes[0].Labels[key] }
		if len(nodes) > 0 && !slices.ContainsFunc(nodes, differs) {
			metav1.SetMetaDataLabel(&template.ObjectMeta, key, cmp.Or(template.Labels[key], nodes[0].Labels[key]))
		}
	}
	return template
}
