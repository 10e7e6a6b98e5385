package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// selectionFlags choose pods, together with -n.
type selectionFlags struct {
	allNamespaces bool
	selector      string
	schedulerName string
}

func (f *selectionFlags) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "pods in all namespaces")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "only pods with these labels, such as app=web,tier!=db")
	cmd.Flags().StringVar(&f.schedulerName, "scheduler-name", "", "only pods of this scheduler")
}

// resolve returns the selection, in all namespaces unless -n narrows it.
func (f *selectionFlags) resolve(a *app) (podset.Selection, error) {
	s := podset.Selection{SchedulerName: f.schedulerName}
	if !f.allNamespaces {
		s.Namespace = a.cluster.overrides.Context.Namespace
	}
	if s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return s, badInputf("-n %q is not a namespace name: use lower-case letters, digits and '-'", s.Namespace)
	}
	if strings.TrimSpace(f.selector) != "" {
		var err error
		if s.Labels, err = labels.Parse(f.selector); err != nil {
			return s, badInputf("bad selector -l %q: %w; write it like app=web,tier!=db", f.selector, err)
		}
	}
	return s, nil
}

// within applies the context's namespace, unless -A is given.
func (f *selectionFlags) within(c *cluster, s podset.Selection) podset.Selection {
	if !f.allNamespaces {
		s.Namespace = c.namespace
	}
	return s
}

func listerOptions(s podset.Selection) lister.Options {
	return lister.Options{Namespace: s.Namespace, Selector: s.Labels, SchedulerName: s.SchedulerName, Trim: true}
}

// podNames reads NAME, pod/NAME as kubectl writes it, and NAMESPACE/NAME as we do.
func podNames(args []string) ([]types.NamespacedName, error) {
	var names []types.NamespacedName
	for _, arg := range args {
		name := types.NamespacedName{Name: arg}
		if prefix, rest, found := strings.Cut(arg, "/"); found {
			if name.Name = rest; prefix != "pod" && prefix != "pods" {
				name.Namespace = prefix
			}
		}
		if len(validation.IsDNS1123Subdomain(name.Name)) > 0 || (name.Namespace != "" && len(validation.IsDNS1123Label(name.Namespace)) > 0) {
			return nil, badInputf("%q is not a pod name: use NAME or NAMESPACE/NAME", arg)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// noPodNames refuses arguments, for a command that selects pods only by flags.
func noPodNames(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no pod names, but got %q; select pods with -n and -l", cmd.Name(), args[0])
	}
	return nil
}
