package catalog

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// keepTopicsTogether has partitions assigned by range where a [connect.TopicComparer] needs that.
func (d *Definition) keepTopicsTogether(r *Report, props map[string]string) {
	comparer, ok := d.Connector.(connect.TopicComparer)
	if !ok || r.Err() != nil || len(d.Subscription.Topics) == 1 || !comparer.ComparesTopics() {
		return
	}
	routesByContent := func(step TransformStep) bool {
		// Any transform may change a record's topic, and this one does so for the records that its predicate picks.
		if !step.GoesByTopic() && !step.IsFilter() {
			return true
		}
		transform, err := step.New()
		router, ok := transform.(connect.ContentRouter)
		return err == nil && ok && router.RoutesByContent()
	}
	if slices.ContainsFunc(d.Transforms, routesByContent) {
		d.Consumer.Assignors, d.Consumer.RemoteAssignor = []kafka.Assignor{kafka.Range}, string(kafka.Range)
		for _, key := range []string{kafka.KeyAssignors, kafka.KeyRemoteAssignor} {
			r.disregardGiven("consumer.override."+key,
				"partitions are assigned by range, so that a task notices two topics whose records a transform sends to one place.", props)
		}
	}
}

// checkRoutes lets a sink refuse the names that its routers would make.
func (d *Definition) checkRoutes(r *Report, props map[string]string) {
	checker, ok := d.Connector.(connect.RouteChecker)
	if !ok {
		return
	}
	for alias := range strings.SplitSeq(props["transforms"], ",") {
		prefix := "transforms." + strings.TrimSpace(alias) + "."
		var key string
		switch class := strings.TrimSpace(props[prefix+"type"]); {
		case strings.HasSuffix(class, "RegexRouter"):
			key = prefix + "replacement"
		case strings.HasSuffix(class, "TimestampRouter"):
			key = prefix + "topic.format"
		default:
			continue
		}
		if err := checker.CheckRoute(props[key]); err != nil && r.find(key) != nil {
			r.fault(key, err)
		}
	}
}
