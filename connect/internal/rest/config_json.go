package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// parseObject returns the members of a JSON object. What names it in errors,
// which never quote the text: it may hold passwords.
func parseObject(text []byte, what string) (map[string]json.RawMessage, error) {
	var members map[string]json.RawMessage
	err := json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:min(syntax.Offset, int64(len(text)))], []byte("\n"))
		return nil, badRequest("%s is not valid JSON: %v, on line %d", what, syntax, line)
	}
	if err != nil || members == nil {
		return nil, badRequest("%s must be a JSON object", what)
	}
	return members, nil
}

// scalar returns the text of a string, a number or a boolean, as written, and nil for null.
func scalar(key string, value json.RawMessage) (*string, error) {
	switch value[0] {
	case 'n':
		return nil, nil //nolint:nilnil // Null is a value here.
	case '{', '[':
		return nil, badRequest("The value of %s must be a string, a number or a boolean", key)
	case '"':
		var text string
		return &text, json.Unmarshal(value, &text)
	}
	return new(string(value)), nil
}

// parseChanges reads a config in which null is allowed.
func parseChanges(text []byte, what string) (map[string]*string, error) {
	members, err := parseObject(text, what)
	if err != nil {
		return nil, err
	}
	changes := make(map[string]*string, len(members))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if changes[key], err = scalar(key, members[key]); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func parseConfig(text []byte, what string) (map[string]string, error) {
	changes, err := parseChanges(text, what)
	if err != nil {
		return nil, err
	}
	config := make(map[string]string, len(changes))
	for key, value := range changes {
		if value == nil {
			return nil, badRequest("Null value can not be supplied as the configuration value. Remove the key %s", key)
		}
		config[key] = *value
	}
	return config, nil
}

// Creation is the body of POST /connectors.
type Creation struct {
	Name   string
	Config map[string]string
	Target store.Target
}

var initialStates = map[string]store.Target{"RUNNING": store.Started, "PAUSED": store.Paused, "STOPPED": store.Stopped}

// SetInitialState takes the name of a state, in any case.
func (c *Creation) SetInitialState(state string) error {
	if c.Target = initialStates[strings.ToUpper(state)]; c.Target == "" {
		return badRequest("initial_state must be RUNNING, PAUSED or STOPPED")
	}
	return nil
}

// parseCreation reads the body of POST /connectors. What names the text in errors.
func parseCreation(text []byte, what string) (Creation, error) {
	members, err := parseObject(text, what)
	if err != nil {
		return Creation{}, err
	}
	c := Creation{Target: store.Started}
	if members["config"] == nil {
		return c, badRequest(`%s must have the form {"name": ..., "config": {...}}`, what)
	}
	if c.Config, err = parseConfig(members["config"], "The config"); err != nil {
		return c, err
	}
	delete(members, "config")

	for _, key := range slices.Sorted(maps.Keys(members)) {
		if key != "name" && key != "initial_state" {
			return c, badRequest("Unrecognized field %q; the fields are name, config and initial_state", key)
		}
		value, err := scalar(key, members[key])
		switch {
		case err != nil:
			return c, err
		case value == nil:
		case key == "name":
			c.Name = strings.TrimFunc(*value, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) })
		default:
			if err := c.SetInitialState(*value); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// ParseConnectorFile reads the body of POST /connectors, or a bare config that has the connector's name.
func ParseConnectorFile(text []byte) (Creation, error) {
	const what = "The file"
	members, err := parseObject(text, what)
	if err != nil || bytes.HasPrefix(members["config"], []byte("{")) {
		return parseCreation(text, what)
	}
	config, err := parseConfig(text, what)
	return Creation{Name: config["name"], Config: config, Target: store.Started}, err
}
