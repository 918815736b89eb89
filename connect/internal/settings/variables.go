package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect/properties"
)

// An Image is a container image of Java Connect, with its own rules for variables.
type Image int

// The images. With AnyImage, the variables that are set say which is meant.
const (
	AnyImage Image = iota
	Confluent
	Debezium
)

// An Environment is what a container has been given.
type Environment struct {
	// Variables are NAME=VALUE.
	Variables []string
	// Root is the file system.
	Root fs.FS
}

// A Setup is what an image's script makes of an [Environment].
type Setup struct {
	Props map[string]string
	// Log4j has the log levels, as properties of Log4j 2.
	Log4j    map[string]string
	Warnings []string
}

// identity is what makes a worker a member of one cluster, which stores its records in one way.
var identity = []string{
	"bootstrap.servers", "group.id", "config.storage.topic", "offset.storage.topic", "status.storage.topic", "key.converter", "value.converter",
}

// Read returns the worker's config.
func (e Environment) Read(image Image) (Setup, error) {
	// Debezium's image does not start without both, and Confluent's reads neither.
	suitsDebezium := e.get("CONFIG_STORAGE_TOPIC") != "" && e.get("OFFSET_STORAGE_TOPIC") != ""
	if image == Debezium {
		return e.debezium()
	}
	confluent, err := e.confluent()
	if image == Confluent || !suitsDebezium || err != nil {
		return confluent, err
	}
	debezium, err := e.debezium()
	if slices.ContainsFunc(identity, func(key string) bool { return confluent.Props[key] == "" }) {
		return debezium, err
	}
	for _, key := range identity {
		if other := debezium.Props[key]; err == nil && other != confluent.Props[key] {
			return Setup{}, fmt.Errorf("the variables suit both Confluent's image and Debezium's, which would differ in %s: "+
				"remove one set, or run the command confluent or debezium", key)
		}
	}
	return confluent, nil
}

func (e Environment) get(name string) string {
	for _, variable := range slices.Backward(e.Variables) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (e Environment) has(path string) bool {
	_, err := fs.Stat(e.Root, path[1:])
	return err == nil
}

func (e Environment) confluent() (Setup, error) {
	props, err := FromEnvironment(e.Variables)
	if err != nil {
		return Setup{}, err
	}
	s := Setup{Props: props, Log4j: map[string]string{}}
	if level := s.take("log4j.root.loglevel"); level != "" {
		s.Log4j["rootLogger"] = level
	}
	for logger := range strings.SplitSeq(s.take("log4j.loggers"), ",") {
		if name, level, found := strings.Cut(logger, "="); found {
			s.setLevel(name, level)
		} else if strings.TrimSpace(logger) != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("CONNECT_LOG4J_LOGGERS: No effect: %q is not LOGGER=LEVEL.", logger))
		}
	}
	// Outside the image, these folders hold other programs' jars.
	if e.has("/etc/confluent/docker/run") {
		s.findPlugins(e, "/usr/share/java", "/usr/share/confluent-hub-components")
	}
	s.warnOfJVM(e)
	return s, nil
}

// take removes a key that is the script's, and not the worker's.
func (s Setup) take(key string) string {
	defer delete(s.Props, key)
	return s.Props[key]
}

func (s Setup) setLevel(logger, level string) {
	s.Log4j["logger."+logger+".name"], s.Log4j["logger."+logger+".level"] = logger, level
}

// findPlugins makes those of an image's folders that exist the default of plugin.path.
func (s Setup) findPlugins(e Environment, folders ...string) {
	folders = slices.DeleteFunc(folders, func(folder string) bool { return !e.has(folder) })
	if _, given := s.Props["plugin.path"]; !given && len(folders) > 0 && len(s.Props) > 0 {
		s.Props["plugin.path"] = strings.Join(folders, ",")
	}
}

func (s *Setup) warnOf(e Environment, why string, variables ...string) {
	for _, variable := range variables {
		if value := e.get(variable); value != "" && value != "false" {
			s.Warnings = append(s.Warnings, variable+": No effect: "+why)
		}
	}
}

// URL returns where a program beside the worker reaches its API.
func (s Setup) URL() string {
	first, _, _ := strings.Cut(s.Props["listeners"], ",")
	listener := Listener{"http", net.JoinHostPort(s.Props["rest.host.name"], cmp.Or(s.Props["rest.port"], "8083"))}
	if listeners, err := parseListeners([]string{strings.TrimSpace(first)}); err == nil {
		listener = listeners[0]
	}
	host, port, _ := net.SplitHostPort(listener.Addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
		if listener.Secure() { // The certificate is for the name that other workers use.
			host = cmp.Or(s.Props["rest.advertised.host.name"], "localhost")
		}
	}
	return listener.Scheme + "://" + net.JoinHostPort(host, port)
}

var variableSpelling = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// FromEnvironment reads CONNECT_* variables as Confluent's image does: in a
// name, "_" stands for ".", "__" for "_" and "___" for "-".
func FromEnvironment(environ []string) (map[string]string, error) {
	props, faults := make(map[string]string), make(map[string]error)
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if key, ok := strings.CutPrefix(name, "CONNECT_"); ok {
			props[variableSpelling.Replace(strings.ToLower(key))], faults[name] = unescape(name, value)
		}
	}
	var all []error
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		all = append(all, faults[name])
	}
	return props, errors.Join(all...)
}

// The first choice keeps an escaped line break from matching alone.
var lineBreak = regexp.MustCompile(`(?s)\\.|[\r\n]`)

// unescape reads a value as Java does once an image's script has copied it into a properties
// file. A line break without a backslash would cut it short there, and here stays in it.
func unescape(name, value string) (string, error) {
	value = strings.TrimRight(strings.ReplaceAll(value, "\r\n", "\n"), "\r\n")
	value = lineBreak.ReplaceAllStringFunc(value, func(match string) string {
		if match[0] == '\\' {
			return match
		}
		return `\n`
	})
	parsed, err := properties.Parse([]byte("value=" + value))
	if err != nil {
		return "", fmt.Errorf(`%s must be UTF-8 text, in which \u starts four hex digits and \\ is a backslash`, name)
	}
	return parsed["value"], nil
}
