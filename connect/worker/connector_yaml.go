package worker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/rest"
)

// parseYAML takes a connector from each document: in either of the forms that JSON has, or as Strimzi's KafkaConnector.
// A value is its text as written, so 010, 1.10 and no stay what they are. No error quotes one.
func parseYAML(text []byte) (creations []rest.Creation, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return creations, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			return nil, errors.New("a value starts with *, and names no anchor; put it in quotes")
		case err != nil:
			return nil, err
		case document.Content[0].Tag == "!!null":
			continue
		}
		form, err := formOf(document.Content[0])
		if err != nil {
			return nil, err
		}
		asJSON, _ := json.Marshal(form)
		creation, err := rest.ParseConnectorFile(asJSON)
		if err != nil {
			return nil, err
		}
		creations = append(creations, creation)
	}
}

func formOf(document *yaml.Node) (map[string]any, error) {
	members, err := mappingOf(document, "a connector")
	if err != nil {
		return nil, err
	}
	if _, isResource := members["apiVersion"]; isResource {
		return strimziForm(members)
	}
	form := make(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if key == "config" && members[key].Kind == yaml.MappingNode {
			form[key], err = configOf(members[key])
		} else {
			form[key], err = textOf(members[key], key)
		}
		if err != nil {
			return nil, err
		}
	}
	return form, nil
}

func strimziForm(resource map[string]*yaml.Node) (map[string]any, error) {
	if kind := resource["kind"]; kind == nil || kind.Value != "KafkaConnector" || resource["metadata"] == nil || resource["spec"] == nil {
		return nil, fmt.Errorf("line %d: the only resource that is read is a KafkaConnector, with metadata and spec", resource["apiVersion"].Line)
	}
	metadata, metadataErr := mappingOf(resource["metadata"], "metadata")
	spec, err := mappingOf(resource["spec"], "spec")
	config := make(map[string]string)
	if spec["config"] != nil {
		config, err = configOf(spec["config"])
	}
	form := map[string]any{"config": config}
	if err = cmp.Or(metadataErr, err); err == nil && metadata["name"] != nil {
		form["name"], err = textOf(metadata["name"], "name")
	}
	// In this order, state overrules pause.
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		if err != nil {
			break
		}
		switch node := spec[key]; key {
		case "class":
			config[catalog.KeyClass], err = textOf(node, key)
		case "tasksMax":
			config["tasks.max"], err = textOf(node, key)
		case "version":
			config["connector.plugin.version"], err = textOf(node, key)
		case "pause":
			var paused bool
			if node.Decode(&paused) != nil {
				err = fmt.Errorf("line %d: pause is true or false", node.Line)
			} else if paused {
				form["initial_state"] = "PAUSED"
			}
		case "state":
			form["initial_state"], err = textOf(node, key)
		case "config", "autoRestart", "listOffsets", "alterOffsets": // The last three are for the operator.
		default:
			err = fmt.Errorf("line %d: a KafkaConnector's spec has no field %s", node.Line, key)
		}
	}
	return form, err
}

// mappingOf follows aliases and merges.
func mappingOf(node *yaml.Node, what string) (map[string]*yaml.Node, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: %s must be lines of the form `key: value`", node.Line, what)
	}
	var decoded map[string]yaml.Node
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	members := make(map[string]*yaml.Node, len(decoded))
	for key, value := range decoded {
		members[key] = cmp.Or(value.Alias, &value)
	}
	return members, nil
}

func configOf(node *yaml.Node) (map[string]string, error) {
	members, err := mappingOf(node, "config")
	config := make(map[string]string, len(members))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if config[key], err = textOf(members[key], key); err != nil {
			break
		}
	}
	return config, err
}

func textOf(node *yaml.Node, key string) (string, error) {
	var problem string
	switch {
	case node.Kind == yaml.SequenceNode:
		problem = "is a list; write it as one text with commas, and put it in quotes if it starts with ["
	case node.Kind != yaml.ScalarNode:
		problem = "has keys of its own; write them in full, with dots, or put the value in quotes if it starts with {"
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		problem = "starts with !, which makes it a tag; put it in quotes"
	case node.Tag == "!!null":
		problem = `is null; remove the key, or put the value in quotes, such as ""`
	default:
		return node.Value, nil
	}
	return "", fmt.Errorf("line %d: the value of %s %s", node.Line, key, problem)
}
