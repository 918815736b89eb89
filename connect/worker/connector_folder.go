package worker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lockstep/lockstep/connect/internal/apply"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/rest"
	"github.com/lockstep/lockstep/connect/internal/store"
)

var stateOfTarget = map[store.Target]remote.State{store.Started: remote.Running, store.Paused: remote.Paused, store.Stopped: remote.Stopped}

func declareFormat(flags *pflag.FlagSet, format *fileFormat) {
	flags.Func("format", "the `FORMAT` of a file whose name does not say, such as a pipe: json, properties or yaml", func(text string) error {
		if *format = formatOf("." + text); *format == "" {
			return errors.New("it is json, properties or yaml")
		}
		return nil
	})
}

// readWanted returns the connectors in some files and folders, or all that is wrong with them.
func (o *operator) readWanted(paths []string, format fileFormat) (wanted []apply.Wanted, _ error) {
	var problems []error
	fileOf := make(map[string]string)
	for _, path := range paths {
		files, err := o.filesOf(path)
		problems = append(problems, err)
		for _, file := range files {
			creations, err := readConnectorFile(file, format)
			if err == nil && len(creations) == 0 {
				err = errors.New(file + " has no connector")
			}
			problems = append(problems, err)
			for _, c := range creations {
				if err := checkName(c, fileOf); err != nil {
					problems = append(problems, fmt.Errorf("%s: %w", file, err))
				}
				if cmp.Or(formatOf(file), format) == formatProperties {
					o.warnOfQuotes(file, c.Config)
				}
				fileOf[c.Name], c.Config[catalog.KeyName] = file, c.Name
				wanted = append(wanted, apply.Wanted{File: file, Config: c.Config, State: stateOfTarget[c.Target]})
			}
		}
	}
	return wanted, errors.Join(problems...)
}

func checkName(c rest.Creation, fileOf map[string]string) error {
	switch inConfig, given := c.Config[catalog.KeyName]; {
	case c.Name == "":
		return errors.New("the connector has no name")
	case isQuoted(c.Name) || isQuoted(c.Config[catalog.KeyClass]):
		return errors.New("the connector's name or class is in quotes, which are part of a value in a properties file; take them away")
	case given && inConfig != c.Name:
		return fmt.Errorf("the connector is named %q, and its config says %q", c.Name, inConfig)
	case fileOf[c.Name] != "":
		return fmt.Errorf("the connector %s is in %s too", c.Name, fileOf[c.Name])
	}
	return nil
}

func isQuoted(value string) bool {
	value = strings.TrimSpace(value)
	return len(value) > 1 && (value[0] == '"' || value[0] == '\'') && value[len(value)-1] == value[0]
}

// warnOfQuotes only warns, since a properties file has no other way to write a value that has them.
func (o *operator) warnOfQuotes(file string, config map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if isQuoted(config[key]) {
			o.say(sentence("Warning: in " + file + ", the quotes are part of the value of " + key + ".").Text())
		}
	}
}

// filesOf returns a file, or those of a folder. It passes over hidden ones without a word, such as Kubernetes keeps in a mounted folder.
func (o *operator) filesOf(path string) (files []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading it will say so.
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		switch file := filepath.Join(path, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() || formatOf(file) == "":
			o.say(sentence("Passed over " + file + ", which is not a .json, .properties or .yaml file.").Text())
		default:
			files = append(files, file)
		}
	}
	if err == nil && len(files) == 0 {
		err = errors.New("the folder " + path + " has no connector's file")
	}
	return files, err
}
