package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// scenarioFlags say what a plan is to foresee.
type scenarioFlags struct {
	drain, lose, scale, restart []string
	oneAtATime                  bool
}

func (f *scenarioFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.drain, "drain", nil, "as if this node, or those of a label selector, were drained; repeatable")
	flags.BoolVar(&f.oneAtATime, "one-at-a-time", false, "with --drain, as if each node came back before the next goes, as in an upgrade")
	flags.StringArrayVar(&f.lose, "lose", nil, "as if this node, or those of a label selector, failed; repeatable")
	flags.StringArrayVar(&f.scale, "scale", nil, "as if a workload had so many replicas, such as deploy/web=40; repeatable")
	flags.StringArrayVar(&f.restart, "restart", nil, "as if the pods of a workload were rolled, such as deploy/web; repeatable")
}

func (f *scenarioFlags) isSet() bool { return len(f.drain)+len(f.lose)+len(f.scale)+len(f.restart) > 0 }

func (f *scenarioFlags) resolve() (scenario.Scenario, error) {
	s := scenario.Scenario{Drain: f.drain, OneAtATime: f.oneAtATime, Lose: f.lose, Scale: map[scenario.Workload]int{}}
	if f.oneAtATime && len(f.drain) == 0 {
		return s, badInputf("--one-at-a-time goes with --drain")
	}
	for _, arg := range f.scale {
		name, number, _ := strings.Cut(arg, "=")
		named, isWorkload := parseWorkload(name)
		replicas, err := strconv.Atoi(number)
		if !isWorkload || err != nil || replicas < 0 {
			return s, badInputf("--scale %q is not a workload and a number of replicas: write it like deploy/web=40", arg)
		}
		if earlier, isRepeated := s.Scale[named]; isRepeated && earlier != replicas {
			return s, badInputf("--scale gives %s both %d and %d replicas", named, earlier, replicas)
		}
		s.Scale[named] = replicas
	}
	for _, arg := range f.restart {
		named, isWorkload := parseWorkload(arg)
		if !isWorkload {
			return s, badInputf("--restart %q is not a workload: write it like deploy/web", arg)
		}
		s.Restart = append(s.Restart, named)
	}
	return s, nil
}

// parseWorkload reads KIND/NAME or NAMESPACE/KIND/NAME.
func parseWorkload(arg string) (named scenario.Workload, ok bool) {
	parts := strings.Split(arg, "/")
	if len(parts) == 3 {
		named.Namespace, parts = parts[0], parts[1:]
	}
	if len(parts) != 2 {
		return named, false
	}
	named.Kind, named.Name = catalog.WorkloadKindCalled(parts[0]), parts[1]
	return named, named.Kind != "" && named.Kind != workload.Pod && named.Name != ""
}
