package remote

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// DefineURL declares a parameter for a service's address. An empty one leaves p nil.
func DefineURL(def *connect.ConfigDef, p **url.URL, name, doc string) *connect.ConfigKey {
	return def.Func(connect.ConfigString, name, doc, func(text string) (err error) {
		if text != "" {
			*p, err = ParseURL(text)
		}
		return err
	})
}

// DefineConfluents declares the parameters that all of Confluent's providers have.
func DefineConfluents(def *connect.ConfigDef) {
	for _, name := range []string{"polling.enabled", "polling.interval.seconds"} {
		def.NoEffect(connect.ConfigString, name, "the worker's config.reload.interval.ms says how often to look for changes.")
	}
	for _, name := range []string{"thread.count", "retry.count", "retry.interval.seconds", "timeout.seconds"} {
		def.NoEffect(connect.ConfigString, name, "a request is tried three times, within 30 seconds.")
	}
}

// CutVersion splits NAME?version=VERSION, as Confluent's providers take it. The version may be left out.
func CutVersion(path string) (name, version string, _ error) {
	name, query, found := strings.Cut(path, "?")
	name, err := url.PathUnescape(name)
	version, isVersion := strings.CutPrefix(query, "version=")
	if err != nil || found && (!isVersion || version == "" || strings.Contains(version, "&")) {
		return "", "", errors.New("the path must be NAME or NAME?version=VERSION")
	}
	return name, version, nil
}

// After returns when a lifetime ends that begins now. Without a lifetime that is zero.
func After(lifetime time.Duration) time.Time {
	if lifetime <= 0 {
		return time.Time{}
	}
	return time.Now().Add(lifetime)
}
