package logging

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Configure replaces all levels with those in the properties of Log4j 2. It passes over the ones that its error names.
func (l *Levels) Configure(log4j map[string]string) error {
	levels := make(map[string]string)
	for key, name := range log4j {
		if logger, isName := strings.CutSuffix(key, ".name"); isName && strings.HasPrefix(logger, "logger.") {
			if level := levelOf(log4j, logger); level != "" {
				levels[strings.TrimSpace(name)] = level
			}
		}
	}
	var faults []error
	set := func(name, level string) {
		if _, err := l.Set(name, level); err != nil {
			faults = append(faults, fmt.Errorf("%s for %s: %w", level, name, err))
		}
	}
	// A level spreads to the loggers below, so those come later.
	set(Root, cmp.Or(levelOf(log4j, "rootLogger"), "INFO"))
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		set(name, levels[name])
	}
	return errors.Join(faults...)
}

// levelOf also reads the short form, "LOGGER = LEVEL, APPENDER".
func levelOf(log4j map[string]string, logger string) string {
	short, _, _ := strings.Cut(log4j[logger], ",")
	return strings.TrimSpace(cmp.Or(short, log4j[logger+".level"]))
}
