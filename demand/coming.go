package demand

import (
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// addSuppliers fills in the nodes that are coming, and says who makes those that are to be added.
func (p *Plan) addSuppliers(forecast *fleet.Forecast) {
	for i, addition := range p.Add {
		p.Add[i].Supplier = forecast.Supplier(addition.Kind)
	}
	batches := fleet.Batches(forecast.Coming())
	for _, b := range batches {
		p.Coming = append(p.Coming, Addition{Kind: b.Kind, Count: b.Count, Supplier: b.Supplier})
	}
	place := func(placed *pack.Placement) {
		if placed != nil && placed.Arrival >= 0 && placed.ThanksTo < 0 {
			coming := &p.Coming[slices.IndexFunc(batches, forecast.Awaited[placed.Arrival].IsIn)]
			coming.Pods = append(coming.Pods, Placement{placed.Pod, placed.Node})
		}
	}
	for i := range forecast.Placed {
		place(&forecast.Placed[i])
	}
	for _, victim := range forecast.Victims {
		place(victim.NewPlace)
	}
}

// withOutlook corrects why some pods get no new node, by what the autoscalers would do. fitting is a kind that would take them, or nil.
func withOutlook(forecast *fleet.Forecast, left pack.Leftover, fitting *fit.NodeKind, detail string) (Reason, string) {
	outlook := forecast.Outlook(left.Pods)
	if outlook.Prospect == fleet.Cannot && (fitting != nil || outlook.Obstacle.Trouble != fleet.Unsuited) {
		return CannotGrow, outlook.Text
	}
	if fitting != nil {
		switch obstacle := forecast.ObstacleToMore(*fitting); {
		case obstacle == nil:
		case outlook.Prospect == fleet.May && len(outlook.Pools) > 0 && (outlook.Obstacle == nil || len(outlook.Pools) > 1):
			return NoKindFits, obstacle.Text + "; but " + outlook.Text
		default:
			return CannotGrow, obstacle.Text
		}
	}
	if outlook.Prospect != fleet.Silent {
		detail += "; " + outlook.Source + ": " + outlook.Text
	}
	return NoKindFits, detail
}
