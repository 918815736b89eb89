package opensearch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/topicmap"
)

// resourceType is the kind of thing that the user has made for documents to go to.
type resourceType string

const (
	resourceNone   resourceType = "none"
	resourceIndex  resourceType = "index"
	resourceStream resourceType = "data_stream"
	resourceAlias  resourceType = "index_alias"
)

const (
	keyResourceMapping    = "topic.to.existing.resource.mapping"
	defaultTimestampField = "@timestamp"
)

var (
	timestampPath = []string{defaultTimestampField}
	errUnmapped   = errors.New("is not in")
)

// resourceConfig says which index, alias or data stream a topic goes to.
type resourceConfig struct {
	// typeKey and mappingKey are the config's names for existing and byTopic.
	typeKey, mappingKey string

	existing resourceType
	byTopic  map[string]string

	streamsEnabled bool
	streamPrefix   string
	streamTemplate string
	timestampField string

	// The rest is only in Confluent's keys.
	usage        resourceUsage
	indexByTopic map[string]string
	scheme       streamScheme
	// timeSources are the fields that a stream's time is copied from.
	timeSources []string
}

// declaration says why a resource must exist.
func (r *resourceConfig) declaration() string {
	return r.typeKey + " is " + cmp.Or(string(r.usage), string(r.existing))
}

func (r *resourceConfig) mustExist() bool { return r.existing != resourceNone && r.existing != "" }
func (r *resourceConfig) streams() bool   { return r.streamsEnabled || r.existing == resourceStream }

// fillsTimestamp reports whether a document without a time gets its record's.
func (r *resourceConfig) fillsTimestamp() bool {
	return r.streams() && r.timestampField == defaultTimestampField && len(r.timeSources) == 0
}

// name returns where the records of a topic go.
func (r *resourceConfig) name(topic string) (string, error) {
	if r.mustExist() {
		if name, listed := r.byTopic[topic]; listed {
			return name, nil
		}
		return "", fmt.Errorf("topic %s %w %s", topic, errUnmapped, r.mappingKey)
	}
	if name, listed := r.indexByTopic[topic]; listed {
		return name, nil
	}
	if r.scheme.isSet() {
		return r.scheme.name(topic)
	}
	name, err := indexName(topic)
	if err != nil || r.streamPrefix == "" {
		return name, err
	}
	return indexName(r.streamPrefix + "-" + name)
}

func (c *config) defineResources(def *connect.ConfigDef) {
	r := &c.resources
	r.typeKey, r.mappingKey = "existing.resource.type", keyResourceMapping
	def.Group("Data streams")
	def.Bool(&r.streamsEnabled, "data.stream.enabled", "Whether documents go to data streams, which are created as needed.").
		Default("false").Check(func() error { return c.checkStreams(r.streamsEnabled) })
	def.String(&r.streamPrefix, "data.stream.prefix", "A prefix for each stream's name. A dash is added after it.").
		Check(func() error { return r.checkStreamName(r.streamPrefix) })
	def.String(&r.streamTemplate, "data.streams.existing.index.template.name", "The streams' index template, which is created if it is absent.").
		Check(func() error { return r.checkStreamName(strings.ToLower(r.streamTemplate)) })
	def.String(&r.timestampField, "data.stream.timestamp.field",
		"A stream's time field. If that is @timestamp, a document without it gets its record's time.").
		Default(defaultTimestampField).Check(func() error { return neededIf(r.streams() && r.timestampField == "", "a data stream") })

	def.Group("Existing resources")
	connect.Enum(def, &r.existing, r.typeKey, "The kind of existing resource to write to. Unless it is none, the sink creates nothing.",
		resourceNone, resourceIndex, resourceStream, resourceAlias).Default(string(resourceNone)).Check(func() error {
		if r.streamsEnabled && r.mustExist() && r.existing != resourceStream {
			return errors.New("data.stream.enabled needs none or data_stream")
		}
		return c.checkStreams(r.existing == resourceStream)
	})
	r.defineMapping(def)
}

func (r *resourceConfig) defineMapping(def *connect.ConfigDef) {
	def.Func(connect.ConfigList, r.mappingKey, "A topic:resource pair for each topic, as named after transforms.", r.parseMapping).
		Check(func() error {
			if r.existing != "" && r.mustExist() != (len(r.byTopic) > 0) {
				return errors.New("it goes together with " + r.typeKey)
			}
			return nil
		})
}

func (c *config) checkStreams(used bool) error {
	switch {
	case !used:
		return nil
	case c.connection.aws.serverless():
		return errors.New("OpenSearch Serverless has no data streams")
	case c.writeMethod == methodUpsert || c.onNull == behaviorDelete:
		return errors.New("a data stream only appends; it takes neither " + c.dialect.upsert() + " nor behavior.on.null.values=delete")
	default:
		return nil
	}
}

func (r *resourceConfig) checkStreamName(name string) error {
	switch {
	case name == "":
		return nil
	case !r.streamsEnabled || r.mustExist():
		return errors.New("it is for streams that the connector creates: data.stream.enabled=true, without existing.resource.type")
	default:
		return checkName(name)
	}
}

func (r *resourceConfig) parseMapping(list string) (err error) {
	r.byTopic, err = topicmap.Parse(list, "resource", checkName)
	return err
}
