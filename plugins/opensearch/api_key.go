package opensearch

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"
)

const keyAPIKey = "connection.api.key"

func (c *connectionConfig) checkAPIKey() error {
	key := c.apiKey.Reveal()
	switch {
	case key == "":
		return nil
	case c.username != "" || slices.ContainsFunc(c.urls, func(u *url.URL) bool { return u.User != nil }):
		return errors.New("a request has either an API key or a user name")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("it must be the key alone, without spaces")
	default:
		return nil
	}
}

// apiKeyHeader returns the value of Authorization, or "" if there is no key.
func (c *connectionConfig) apiKeyHeader() string {
	key := c.apiKey.Reveal()
	if key == "" {
		return ""
	}
	if strings.Contains(key, ":") {
		key = base64.StdEncoding.EncodeToString([]byte(key))
	}
	return "ApiKey " + key
}
