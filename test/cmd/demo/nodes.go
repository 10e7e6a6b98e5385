package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/remedy"
)

const nodeTypeFile = "testdata/demo/node-type.yaml"

// addPlannedNodes stands in for a provider: it creates the nodes that plan asks for with some flags.
func (d *demo) addPlannedNodes(ctx context.Context, flags ...string) error {
	output := d.quietly(ctx, "unschedwatch", append([]string{"plan", "-o", "json"}, flags...)...)
	if d.err != nil {
		return d.err
	}
	var plan struct {
		Add []struct {
			Like  string
			Count int
		}
	}
	if err := json.Unmarshal(output, &plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	originals, err := d.nodesToCopy(ctx)
	if err != nil {
		return err
	}
	for _, add := range plan.Add {
		for i := range add.Count {
			node := remedy.NewNodeLike(originals, add.Like, fmt.Sprint(add.Like, "-new-", i+1))[0].(*v1.Node)
			if _, err := d.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
				return err
			}
			fmt.Printf("Added the node %s, like %s.\n", node.Name, add.Like)
		}
	}
	return nil
}

// nodesToCopy returns the node type, and the cluster's nodes.
func (d *demo) nodesToCopy(ctx context.Context) ([]runtime.Object, error) {
	text, err := os.ReadFile(filepath.Join(controlplane.Root(), nodeTypeFile))
	if err != nil {
		return nil, err
	}
	var nodeType v1.Node
	if err := yaml.Unmarshal(text, &nodeType); err != nil {
		return nil, err
	}
	list, err := d.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := []runtime.Object{&nodeType}
	for i := range list.Items {
		nodes = append(nodes, &list.Items[i])
	}
	return nodes, nil
}
