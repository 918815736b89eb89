package worker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/rest"
	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/properties"
)

type fileFormat string

const (
	formatJSON       fileFormat = "json"
	formatProperties fileFormat = "properties"
	formatYAML       fileFormat = "yaml"
)

var formatOfEnding = map[string]fileFormat{".json": formatJSON, ".properties": formatProperties, ".yaml": formatYAML, ".yml": formatYAML}

// formatOf returns "" if a file's name does not say.
func formatOf(path string) fileFormat { return formatOfEnding[strings.ToLower(filepath.Ext(path))] }

func readConnectors(paths []string) ([]rest.Creation, error) {
	creations := make([]rest.Creation, len(paths))
	for i, path := range paths {
		var err error
		if creations[i], err = readConnector(path); err != nil {
			return nil, err
		}
	}
	return creations, nil
}

// readConnector takes a file of unknown format for properties, as Java does.
func readConnector(path string) (rest.Creation, error) {
	creations, err := readConnectorFile(path, formatProperties)
	if err != nil {
		return rest.Creation{}, err
	}
	if len(creations) != 1 {
		return rest.Creation{}, fmt.Errorf("%s has %d connectors, and must have one", path, len(creations))
	}
	return creations[0], nil
}

// readConnectorFile takes YAML, and Java's three forms: properties, the same as a JSON object, or the body of POST /connectors.
func readConnectorFile(path string, fallback fileFormat) ([]rest.Creation, error) {
	text, err := settings.ReadFile(path)
	if err != nil {
		return nil, err
	}
	format := cmp.Or(formatOf(path), fallback)
	if format != formatYAML && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		format = formatJSON
	}
	creations := make([]rest.Creation, 1)
	switch format {
	case formatJSON:
		creations[0], err = rest.ParseConnectorFile(text)
	case formatProperties:
		creations[0], err = parseProperties(text)
	case formatYAML:
		creations, err = parseYAML(text)
	default:
		err = errors.New("its name does not end in .json, .properties or .yaml, so give --format")
	}
	for i := 0; i < len(creations) && err == nil; i++ {
		err = takeInitialState(&creations[i])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return creations, nil
}

// takeInitialState moves that key out of a config. A cluster would pass over it there, and start the connector.
func takeInitialState(c *rest.Creation) error {
	const key = "initial_state"
	state, given := c.Config[key]
	if !given {
		return nil
	}
	if c.Target != store.Started {
		return errors.New(key + " is given both in the config and beside it")
	}
	delete(c.Config, key)
	return c.SetInitialState(strings.TrimSpace(state))
}

func parseProperties(text []byte) (rest.Creation, error) {
	config, err := properties.Parse(text)
	if err != nil {
		return rest.Creation{}, err
	}
	name := strings.TrimSpace(config[catalog.KeyName])
	config[catalog.KeyName] = name
	return rest.Creation{Name: name, Config: config, Target: store.Started}, nil
}
