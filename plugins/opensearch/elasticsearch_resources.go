package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/topicmap"
)

const (
	keyIndexMap = "topic.index.map"
	// topicVariable stands for the topic in a stream's namespace.
	topicVariable     = "${topic}"
	maxNamespaceBytes = 100
)

// resourceUsage is a value of external.resource.usage.
type resourceUsage string

var resourceTypes = map[resourceUsage]resourceType{
	"DISABLED": resourceNone, "INDEX": resourceIndex, "ALIAS_INDEX": resourceAlias, "DATASTREAM": resourceStream, "ALIAS_DATASTREAM": resourceStream,
}

// streamScheme is Elastic's way to name data streams. The cluster has their templates.
type streamScheme struct{ kind, dataset, namespace string }

func (s *streamScheme) hasKind() bool { return s.kind != "" && !strings.EqualFold(s.kind, "none") }

func (s *streamScheme) isSet() bool { return s.hasKind() && s.dataset != "" }

func (s *streamScheme) name(topic string) (string, error) {
	namespace := strings.ReplaceAll(s.namespace, topicVariable, strings.ToLower(topic))
	name := strings.ToLower(s.kind) + "-" + s.dataset + "-" + strings.ToValidUTF8(namespace[:min(len(namespace), maxNamespaceBytes)], "")
	if checkName(name) != nil {
		return "", fmt.Errorf("topic %q does not make a valid name for a data stream", topic)
	}
	return name, nil
}

// checkStreamPart keeps dashes out, since they separate the parts.
func checkStreamPart(part string) error {
	if len(part) > maxNamespaceBytes || strings.Contains(part, "-") || checkName("a"+part) != nil {
		return fmt.Errorf(`it must be in lower case, of at most %d bytes, and without spaces or any of \/*?"<>|,#:-`, maxNamespaceBytes)
	}
	return nil
}

func (c *config) defineElasticsearchResources(def *connect.ConfigDef) {
	r := &c.resources
	r.typeKey, r.mappingKey, r.timestampField = "external.resource.usage", "topic.to.external.resource.mapping", defaultTimestampField

	def.Group("Existing resources")
	connect.Enum(def, &r.usage, r.typeKey, "The kind of existing resource to write to. Unless it is DISABLED, the sink creates nothing.",
		"DISABLED", "INDEX", "ALIAS_INDEX", "DATASTREAM", "ALIAS_DATASTREAM").Default("DISABLED").Check(func() error {
		if r.existing = resourceTypes[r.usage]; r.mustExist() && (r.scheme.hasKind() || r.scheme.dataset != "") {
			return errors.New("it goes with neither data.stream.type nor data.stream.dataset")
		}
		return c.checkStreams(r.existing == resourceStream)
	})
	r.defineMapping(def)
	def.Func(connect.ConfigList, keyIndexMap, "A topic:index pair for each topic whose index has another name. The sink creates a missing one.",
		func(list string) (err error) {
			r.indexByTopic, err = topicmap.Parse(list, "index", checkName)
			return err
		}).Check(func() error {
		if len(r.indexByTopic) > 0 && (r.mustExist() || r.scheme.isSet()) {
			return errors.New("it goes with neither data streams nor " + r.typeKey)
		}
		return nil
	})
	c.defineStreamScheme(def)
}

func (c *config) defineStreamScheme(def *connect.ConfigDef) {
	r, s := &c.resources, &c.resources.scheme
	def.Group("Data streams")
	def.String(&s.kind, "data.stream.type", "The first part of each stream's name, such as logs or metrics. With NONE, documents go to indexes.").
		Default("NONE").Check(func() error {
		if r.streamsEnabled = s.isSet(); s.hasKind() {
			return errors.Join(checkName(strings.ToLower(s.kind)), c.checkStreams(true))
		}
		return neededIf(s.dataset != "", "data.stream.dataset")
	})
	def.String(&s.dataset, "data.stream.dataset", "The second part of the name.").Default("").Check(func() error {
		return errors.Join(neededIf(s.hasKind() && s.dataset == "", "data.stream.type"), checkStreamPart(s.dataset))
	})
	def.String(&s.namespace, "data.stream.namespace", "The last part of the name, in which "+topicVariable+" stands for the topic.").
		Default(topicVariable).Check(func() error {
		if s.namespace != topicVariable && s.namespace != "" && !s.hasKind() {
			return errors.New("it needs data.stream.type and data.stream.dataset")
		}
		return checkStreamPart(s.namespace)
	})
	def.List(&r.timeSources, "data.stream.timestamp.field", "Fields, of which the first that a record has is copied to @timestamp. "+
		"If there are none, a document without @timestamp gets its record's time.").Default("").Check(func() error {
		if len(r.timeSources) > 0 && !s.hasKind() && r.existing != resourceStream {
			return errors.New("it is only for data streams")
		}
		return nil
	})
}

// createUntemplatedStream leaves the template to the user. One of the sink's own would displace the cluster's, with its lifecycle policy.
func (c *client) createUntemplatedStream(ctx context.Context, stream string) error {
	err := c.call(ctx, http.MethodPut, "/_data_stream/"+stream, nil, nil)
	if answered(err, func(e *serverError) bool { return strings.Contains(e.Reason, "no matching index template") }) {
		return fmt.Errorf("%w. Create an index template that matches this name and has data_stream", err)
	}
	return err
}

// checkIndexMap stops a topic whose documents may so far have gone to the index of its own name.
func (c *client) checkIndexMap(ctx context.Context, resources *resourceConfig, topic string) error {
	mapped, listed := resources.indexByTopic[topic]
	if own, _ := indexName(topic); listed && own != "" && own != mapped {
		switch err := c.call(ctx, http.MethodHead, "/"+own, nil, nil); {
		case err == nil:
			return connect.Lasting(fmt.Errorf("%s sends topic %s to %s, and the index %s exists, where Confluent's connector writes since its version 11.0. "+
				"To go on there, remove %[1]s. To write to %[3]s, rename the topic with RegexRouter instead", keyIndexMap, topic, mapped, own))
		case !answered(err, (*serverError).notFound) && !answered(err, (*serverError).forbidsRequest):
			return harmless(fmt.Errorf("look for the index %s: %w", own, err))
		}
	}
	return nil
}
