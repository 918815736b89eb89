package testbed

import (
	"errors"
	"maps"
	"strings"

	"github.com/magiconair/properties"
)

// Properties is the configuration of a broker, a worker or a connector.
type Properties map[string]string

// With returns a copy of p with the overrides applied.
func (p Properties) With(overrides Properties) Properties {
	merged := Properties{}
	maps.Copy(merged, p)
	maps.Copy(merged, overrides)
	return merged
}

// Set takes KEY=VALUE from a command line.
func (p Properties) Set(pair string) error {
	key, value, found := strings.Cut(pair, "=")
	if !found {
		return errors.New("want KEY=VALUE")
	}
	p[key] = value
	return nil
}

// Environ returns the CONNECT_* variables that give a worker these properties.
func (p Properties) Environ() (variables []string) {
	for key, value := range p {
		variables = append(variables, "CONNECT_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+value)
	}
	return variables
}

// Lines returns a line of KEY=VALUE for each property, as a person would write them: nothing is escaped.
func (p Properties) Lines() string {
	var text strings.Builder
	for key, value := range p {
		text.WriteString(key + "=" + value + "\n")
	}
	return text.String()
}

func (p Properties) writeFile(path string) error {
	file := properties.LoadMap(p)
	file.WriteSeparator = "="
	file.Sort()
	var text strings.Builder
	if _, err := file.Write(&text, properties.ISO_8859_1); err != nil {
		return err
	}
	return writeFile(path, text.String())
}
