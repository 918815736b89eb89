package catalog

import (
	"fmt"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// judgeGroupProtocol settles how a sink's tasks rebalance.
func (d *Definition) judgeGroupProtocol(r *Report, props map[string]string) {
	const prefix = "consumer.override."
	// Java's leader may pass over the claims of a member that has missed a generation.
	d.Consumer.Eager = d.Strategy.Eager || d.BesideJava
	if d.Consumer.Protocol != kafka.ConsumerProtocol {
		r.disregardGiven(prefix+kafka.KeyRemoteAssignor, "it is for "+kafka.KeyProtocol+"=consumer.", props)
		return
	}
	r.disregardGiven(prefix+kafka.KeyAssignors, "under "+kafka.KeyProtocol+"=consumer, the broker shares out the partitions.", props)
	if !d.Strategy.Eager {
		return
	}
	r.faultOverride(prefix+kafka.KeyProtocol, fmt.Errorf("the strategy %s needs all tasks to stop at each rebalance; set %s%s=classic", d.Strategy.Name, prefix, kafka.KeyProtocol))
}
