package testbed

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
)

// Connect is a client of Kafka Connect's REST API, whoever serves it.
type Connect struct {
	API
}

// A Connector is the body of POST /connectors.
type Connector struct {
	Name   string     `json:"name"`
	Config Properties `json:"config"`
}

// Group is the consumer group of a sink connector's tasks.
func (c Connector) Group() string { return "connect-" + c.Name }

// A ConnectorStatus is the answer of GET /connectors/NAME/status.
type ConnectorStatus struct {
	Connector InstanceStatus   `json:"connector"`
	Tasks     []InstanceStatus `json:"tasks"`
}

// An InstanceStatus is the state of a connector or of one task.
type InstanceStatus struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Trace    string `json:"trace"`
}

// Failure returns the trace of a FAILED connector or task, or else nil.
func (s ConnectorStatus) Failure() error {
	if s.Connector.State == "FAILED" {
		return fmt.Errorf("the connector is FAILED: %s", s.Connector.Trace)
	}
	for _, task := range s.Tasks {
		if task.State == "FAILED" {
			return fmt.Errorf("a task is FAILED: %s", task.Trace)
		}
	}
	return nil
}

// Ready returns nil if the worker reports itself healthy.
func (c *Connect) Ready(ctx context.Context) error {
	return c.Do(ctx, http.MethodGet, "/health", nil, nil)
}

// CreateConnector creates a connector, and does not wait for its tasks.
func (c *Connect) CreateConnector(ctx context.Context, connector Connector) error {
	return c.Do(ctx, http.MethodPost, "/connectors", connector, nil)
}

// DeleteConnector deletes a connector.
func (c *Connect) DeleteConnector(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodDelete, "/connectors/"+url.PathEscape(name), nil, nil)
}

// Status returns the state of a connector and its tasks.
func (c *Connect) Status(ctx context.Context, name string) (ConnectorStatus, error) {
	var status ConnectorStatus
	err := c.Do(ctx, http.MethodGet, "/connectors/"+url.PathEscape(name)+"/status", nil, &status)
	return status, err
}

// Failed returns a [Permanent] error if a connector or one of its tasks is FAILED, so that a wait ends at once.
// A worker that does not answer is no failure.
func (c *Connect) Failed(ctx context.Context, name string) error {
	if status, _ := c.Status(ctx, name); status.Failure() != nil {
		return Permanent(status.Failure())
	}
	return nil
}

// Counter returns the sum of one of Lockstep's counters over a connector's tasks, on all workers.
func (c *Connect) Counter(ctx context.Context, connector, counter string) (sum int64, err error) {
	var delivery struct {
		Tasks []struct{ Counters map[string]int64 }
	}
	err = c.Do(ctx, http.MethodGet, "/lockstep/connectors/"+url.PathEscape(connector)+"/delivery", nil, &delivery)
	for _, task := range delivery.Tasks {
		sum += task.Counters[counter]
	}
	return sum, err
}

// SinkOffset returns the body of PATCH /connectors/NAME/offsets that moves a sink in one partition.
func SinkOffset(topic string, partition int32, offset int64) any {
	return map[string]any{"offsets": []any{map[string]any{
		"partition": map[string]any{"kafka_topic": topic, "kafka_partition": partition}, "offset": map[string]any{"kafka_offset": offset},
	}}}
}
