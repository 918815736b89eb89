package worker

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestLagStaysVisibleWhileASinkHasFailedOrIsStopped(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "1", "{not json", "3", "4")...)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	w.create("c", with(sinkProps("in"), schemalessJSON))
	w.awaitFailure("c")
	const lag = `lockstep_sink_lag{connector="c",partition="0",task="",topic="in"} `
	w.awaitMetrics(lag+"3", `kafka_connect_sink_task_sink_record_lag_max{connector="c",task=""} 3`, `lockstep_task_halted{connector="c",task="0"} 1`)

	w.expect(204, "PUT", "/connectors/c/stop", "")
	b.produce(values("in", 0, "5")...)
	w.awaitMetrics(lag+"4", `lockstep_connector_state{connector="c",state="stopped"} 1`)
	contains(t, w.expect(200, "GET", "/lockstep/overview", "").body, `"lag":4`)

	w.expect(200, "PATCH", "/connectors/c/config", `{"errors.tolerance": "all"}`)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	w.awaitStates("c", "RUNNING", "RUNNING")
	scraped := w.awaitMetrics(`lockstep_sink_lag{connector="c",partition="0",task="0",topic="in"} 0`, `lockstep_task_halted{connector="c",task="0"} 0`,
		`lockstep_task_events_total{connector="c",event="records_skipped",task="0"} 1`)
	if strings.Contains(scraped, lag) {
		t.Error("the connector reports the lag beside its task")
	}

	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yaml")
	must(t, err)
	used := regexp.MustCompile(`lockstep_\w+`).FindAllString(string(rules), -1)
	must(t, equal(len(used) > 10, true))
	for _, name := range used {
		if !strings.Contains(scraped, "\n"+name+"{") && !strings.Contains(scraped, "\n"+name+" ") {
			t.Errorf("an alert uses %s, which the worker does not have", name)
		}
	}
}
