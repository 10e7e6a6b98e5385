package cli

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// A press of Tab must not hang, nor cost the API server much.
const (
	completionTimeout = 3 * time.Second
	maxCompletions    = "2000"
)

// completionProgram starts the name under which kubectl asks a plugin for completions.
const completionProgram = "kubectl_complete-"

// completeWith makes the shell offer a flag's fixed choices.
func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	completeBy(cmd, flag, func(context.Context) []string { return choices })
}

func completeBy(cmd *cobra.Command, flag string, choices func(context.Context) []string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(choices(cmd.Context()), typed)
	})
}

// offer returns the choices that begin as typed. It asks for no space after one that is to be continued.
func offer(choices []string, typed string) (offered []string, directive cobra.ShellCompDirective) {
	directive = cobra.ShellCompDirectiveNoFileComp
	for _, choice := range choices {
		if strings.HasPrefix(choice, typed) {
			offered = append(offered, escape.Line(choice))
		}
	}
	if len(offered) == 1 && strings.ContainsAny(offered[0][max(0, len(offered[0])-1):], "/=") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return offered, directive
}

func (a *app) completeClusterFlags(root *cobra.Command) {
	config := func() clientcmdapi.Config {
		config, _ := a.cluster.loader().RawConfig() // A bad kubeconfig offers nothing.
		return config
	}
	completeBy(root, "context", func(context.Context) []string { return slices.Sorted(maps.Keys(config().Contexts)) })
	completeBy(root, "cluster", func(context.Context) []string { return slices.Sorted(maps.Keys(config().Clusters)) })
	completeBy(root, "user", func(context.Context) []string { return slices.Sorted(maps.Keys(config().AuthInfos)) })
	completeBy(root, "namespace", func(ctx context.Context) []string { return a.namesOf(ctx, "Namespace", fields.Everything()) })
}

// completeTargets offers pods, and KIND/NAME for some kinds of workload.
func (a *app) completeTargets(pods fields.Selector, kinds ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var choices []string
		prefix, _, hasPrefix := strings.Cut(typed, "/")
		kind, selector := "Pod", pods
		if hasPrefix {
			kind, prefix = catalog.WorkloadKindCalled(prefix), prefix+"/"
		} else {
			prefix = ""
			for _, kind := range kinds {
				choices = append(choices, strings.ToLower(kind)+"/")
			}
		}
		if kind != "Pod" {
			selector = fields.Everything()
		}
		if isLive := !cmd.Flags().Changed("filename"); isLive && (kind == "Pod" || slices.Contains(kinds, kind)) {
			for _, name := range a.namesOf(cmd.Context(), kind, selector) {
				choices = append(choices, prefix+name)
			}
		}
		return offer(slices.DeleteFunc(choices, func(choice string) bool { return slices.Contains(args, choice) }), typed)
	}
}

// namesOf returns nothing if the objects cannot be listed, as there is nowhere to say why.
func (a *app) namesOf(ctx context.Context, kind string, selector fields.Selector) (names []string) {
	c, err := a.client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	entry := catalog.Named(kind)
	reply, _ := entry.Client(c, c.namespace).Group.RESTClient().Get().Resource(string(entry.Kind)).NamespaceIfScoped(c.namespace, !entry.ClusterScoped).MaxRetries(0).
		Param("fieldSelector", selector.String()).Param("limit", maxCompletions).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json").DoRaw(ctx)
	var list metav1.PartialObjectMetadataList
	_ = json.Unmarshal(reply, &list)
	for _, object := range list.Items {
		names = append(names, object.Name)
	}
	return names
}
