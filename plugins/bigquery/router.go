package bigquery

import (
	"fmt"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// router finds the table for a topic. It is safe for concurrent use.
type router struct {
	config *config

	mu     sync.Mutex
	tables map[string]tableID
	// unsanitized holds the name from which each table's was made.
	unsanitized map[tableID]string
}

func newRouter(config *config) *router {
	return &router{config: config, tables: make(map[string]tableID), unsanitized: make(map[tableID]string)}
}

// route takes the topic's name after transforms. Its errors are the config's, so they fail the task.
func (r *router) route(topic string) (tableID, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id, ok := r.tables[topic]; ok {
		return id, nil
	}
	topic = strings.Clone(topic) // A transform may have cut it from the record's bytes.
	id, err := r.derive(topic)
	if err != nil {
		return tableID{}, fmt.Errorf("find the table for topic %q: %w", topic, err)
	}
	r.tables[topic] = id
	return id, nil
}

func (r *router) derive(topic string) (id tableID, err error) {
	id.Project = r.config.project
	if id.Dataset, err = r.config.datasetFor(topic); err != nil {
		return id, err
	}
	if id.Table, err = r.config.v1.tableFor(topic); err != nil {
		return id, err
	}
	if len(r.config.topicTables) > 0 {
		if table, ok := r.config.topicTables[topic]; ok {
			id.Table = table
		} else if err := checkTableName(topic); err != nil {
			return id, fmt.Errorf("%w; add it to topic2TableMap", err)
		}
		return id, nil
	}

	if dataset, table, ok := strings.Cut(id.Table, ":"); ok {
		if strings.Contains(table, ":") {
			return id, fmt.Errorf("%q has neither the form table nor dataset:table", topic)
		}
		if err := checkDataset(dataset); err != nil {
			return id, err
		}
		id.Dataset, id.Table = dataset, table
	}
	name := id.Table
	if r.config.sanitizeTopics {
		id.Table = row.Sanitize(name)
	}
	if err := checkTableName(id.Table); err != nil {
		return id, fmt.Errorf("%w; set sanitizeTopics or topic2TableMap", err)
	}
	if other, taken := r.unsanitized[id]; taken && other != name {
		return id, fmt.Errorf("%q and %q are both sanitised to %s; if they are to share it, say so in topic2TableMap", other, name, id.Table)
	}
	r.unsanitized[id] = name
	return id, nil
}
