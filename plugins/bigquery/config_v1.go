package bigquery

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javaregexp"
)

// v1Config has the keys of the Java connector's releases 1.x. They count only in a config that has datasets
// and no defaultDataset: any other has run where they did nothing, and its rows must stay in their tables.
type v1Config struct {
	datasets, tables []topicRule
	// listed says that datasets has a value, if only a wrong one.
	listed bool
	// namedKafkaData says that kafkaDataFieldName is set.
	namedKafkaData bool
}

func (c *config) isV1() bool { return len(c.v1.datasets) > 0 }

// topicRule gives a name to the topics that its pattern matches.
type topicRule struct {
	source  string
	pattern *javaregexp.Regexp
	name    string
	// rename puts the pattern's groups into the name. It is nil for a dataset.
	rename func(topic string) (string, error)
}

// schemaRetrievers are the Java connector's own, which all come down to the schemas of the topic's records.
var schemaRetrievers = []string{
	"com.wepay.kafka.connect.bigquery.retrieve.IdentitySchemaRetriever",
	"com.wepay.kafka.connect.bigquery.retrieve.MemorySchemaRetriever",
	"com.wepay.kafka.connect.bigquery.schemaregistry.schemaretriever.SchemaRegistrySchemaRetriever",
}

// defineV1 must come after the keys that have replaced these, since keys are parsed in their order.
func (c *config) defineV1(def *connect.ConfigDef) {
	const onlyV1 = "it counts only with datasets, and without defaultDataset"
	def.Group("Connector 1.x")
	def.Func(connect.ConfigList, "datasets", "Comma-separated regex=dataset pairs, of which exactly one must match each topic.", c.parseDatasets).
		NoEffectIf(func() bool { return c.dataset != "" }, "defaultDataset replaces it.")
	def.Func(connect.ConfigList, "topicsToTables", "Comma-separated regex=table pairs. A table's name may use the regex's groups, such as $1.", c.parseTableRules).
		NoEffectIf(func() bool { return !c.isV1() || len(c.topicTables) > 0 }, onlyV1+" and topic2TableMap.")
	c.defineV1Switch(def, "autoUpdateSchemas", "The default of allowNewBigQueryFields, allowBigQueryRequiredFieldRelaxation and allowSchemaUnionization.", c.updateSchemas).
		NoEffectIf(func() bool { return !c.isV1() }, onlyV1+". Use allowNewBigQueryFields.")
	c.defineV1Switch(def, "includeKafkaData", "Whether kafkaDataFieldName is kafkaData by default.", c.includeKafkaData).
		NoEffectIf(func() bool { return !c.isV1() || c.v1.namedKafkaData }, onlyV1+" and kafkaDataFieldName.")
	def.Func(connect.ConfigClass, "schemaRetriever", "Any of the Java connector's own retrievers. With each, a record's schema comes from the converter.",
		func(class string) error {
			return forbid(class != "" && !slices.Contains(schemaRetrievers, class), "Not supported: Java classes cannot be loaded; each record's own schema is used.")
		}).Default(schemaRetrievers[0])
}

func (c *config) defineV1Switch(def *connect.ConfigDef, name, doc string, apply func(on bool)) *connect.ConfigKey {
	return def.Func(connect.ConfigBoolean, name, doc, func(text string) error {
		if !c.isV1() {
			return nil
		}
		on, err := strconv.ParseBool(strings.ToLower(text))
		apply(on)
		return forbid(err != nil, "Expected value to be either true or false")
	})
}

func (c *config) updateSchemas(on bool) {
	if !c.choseEvolution.Add {
		c.evolution.Add, c.choseEvolution.Add = on, true
	}
	if !c.choseEvolution.Relax {
		c.evolution.Relax = on
	}
	if !c.choseEvolution.Union {
		c.evolution.Union = on
	}
}

func (c *config) includeKafkaData(on bool) {
	if on && !c.v1.namedKafkaData {
		c.kafkaDataColumn = "kafkaData"
	}
}

func (c *config) parseDatasets(list string) (err error) {
	if c.v1.listed = strings.Trim(list, ", ") != ""; c.dataset == "" {
		c.v1.datasets, err = parseTopicRules(list, "dataset", func(rule *topicRule) error { return checkDataset(rule.name) })
	}
	return err
}

func (c *config) parseTableRules(list string) (err error) {
	if c.isV1() && len(c.topicTables) == 0 {
		c.v1.tables, err = parseTopicRules(list, "table", func(rule *topicRule) (err error) {
			rule.rename, err = rule.pattern.Replacer(rule.name)
			return err
		})
	}
	return err
}

func parseTopicRules(list, noun string, complete func(*topicRule) error) (rules []topicRule, err error) {
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		source, name, _ := strings.Cut(pair, "=")
		rule := topicRule{source: strings.TrimSpace(source), name: strings.TrimSpace(name)}
		if rule.source == "" || rule.name == "" || strings.Contains(name, "=") {
			return nil, errors.New("each entry must have the form regex=" + noun)
		}
		if rule.pattern, err = javaregexp.Compile(rule.source); err != nil {
			return nil, err
		}
		if err := complete(&rule); err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// ruleFor returns nil if no rule of a key matches the topic.
func ruleFor(rules []topicRule, key, topic string) (found *topicRule, err error) {
	for i, rule := range rules {
		switch {
		case !rule.pattern.Matches(topic):
		case found != nil:
			return nil, fmt.Errorf("in %s, both %s and %s match it", key, found.source, rule.source)
		default:
			found = &rules[i]
		}
	}
	return found, nil
}

func (c *config) datasetFor(topic string) (string, error) {
	if !c.isV1() {
		return c.dataset, nil
	}
	rule, err := ruleFor(c.v1.datasets, "datasets", topic)
	switch {
	case err != nil:
		return "", err
	case rule == nil:
		return "", errors.New("no regex in datasets matches it")
	}
	return rule.name, nil
}

// tableFor returns the topic's name as topicsToTables leaves it.
func (v *v1Config) tableFor(topic string) (string, error) {
	rule, err := ruleFor(v.tables, "topicsToTables", topic)
	if rule == nil {
		return topic, err
	}
	return rule.rename(topic)
}

// firstDataset returns one that the config names, and the key that does.
func (c *config) firstDataset() (name, key string) {
	if c.isV1() {
		return c.v1.datasets[0].name, "datasets"
	}
	return c.dataset, "defaultDataset"
}
