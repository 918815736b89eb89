package builtin

import (
	"path"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/internal/keytable"
)

func TestManualHasEveryConnectorsKeys(t *testing.T) {
	// Each connector's page, and the name in its markers, by the last part of its class.
	places := map[string]struct{ page, name string }{
		"BigQuerySinkConnector":      {"bigquery.md", "the sink"},
		"OpenSearchSinkConnector":    {"opensearch.md", "the sink"},
		"OpensearchSinkConnector":    {"opensearch.md", "the sink"},
		"ElasticsearchSinkConnector": {"elasticsearch.md", "the sink"},
		"SpannerSinkConnector":       {"spanner.md", "the sink"},
		"CloudPubSubSourceConnector": {"pubsub.md", "the source"},
		"CloudPubSubSinkConnector":   {"pubsub-sink.md", "the sink"},
		"FileStreamSourceConnector":  {"file.md", "the source"},
		"FileStreamSinkConnector":    {"file.md", "the sink"},
	}
	check := func(class string, connector connect.Connector) {
		place, ok := places[class[strings.LastIndex(class, ".")+1:]]
		if !ok {
			t.Errorf("%s has no page", class)
		} else if err := keytable.Check(path.Join("../../docs", place.page), place.name, connector); err != nil {
			t.Error(err)
		}
	}
	for _, plugin := range Plugins() {
		switch p := plugin.(type) {
		case connect.SinkPlugin:
			check(p.Class, p.New())
		case connect.SourcePlugin:
			check(p.Class, p.New())
		}
	}
}
