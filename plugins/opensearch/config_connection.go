package opensearch

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

type connectionConfig struct {
	urls []*url.URL
	// bareHosts holds those of the URLs that were given without a scheme.
	bareHosts      []*url.URL
	username       string
	password       connect.Secret
	apiKey         connect.Secret
	idleTimeout    time.Duration
	connectTimeout time.Duration
	readTimeout    time.Duration
	compresses     bool

	security securityProtocol
	tls      tlsConfig
	proxy    proxyConfig
	aws      awsConfig
}

// errURL quotes nothing, since a URL may hold a password.
var errURL = errors.New("each URL must have the form http[s]://host[:port][/path]")

func (c *connectionConfig) Define(def *connect.ConfigDef) {
	def.Group("Connection")
	def.Func(connect.ConfigList, "connection.url",
		"The http or https URLs of the nodes, which are used in turn. With SigV4, a bare host name means https.", c.parseURLs).
		Required().Check(c.checkURLs)
	c.defineLogin(def)
	c.defineRequests(def)
	c.idleTimeout = 50 * time.Second // Load balancers commonly hang up after 60.
	c.defineTLS(def, func() { c.tls.Define(def) })
	c.proxy.Define(def)
	c.aws.Define(def)
}

func (c *connectionConfig) defineLogin(def *connect.ConfigDef) {
	def.String(&c.username, "connection.username", "The user name for basic authentication, which also needs a password.").
		Importance(connect.ImportanceMedium).Check(func() error {
		if c.username != "" && c.aws.signs() {
			return errors.New("a request has either basic authentication or a SigV4 signature (aws.*)")
		}
		return nil
	})
	def.Password(&c.password, "connection.password", "The password for basic authentication.").
		Importance(connect.ImportanceMedium)
}

func (c *connectionConfig) defineRequests(def *connect.ConfigDef) {
	def.Millis(&c.connectTimeout, "connection.timeout.ms",
		"How long to wait for a connection, or 0 for no limit.").Default("1000")
	def.Millis(&c.readTimeout, "read.timeout.ms",
		"How long a request may take, or 0 for no limit. It doubles after each timeout.").Default("3000")
	def.Bool(&c.compresses, "connection.compression", "Whether to compress requests with gzip.").Default("false")
}

// defineTLS tells a user who has set up TLS that nothing is encrypted.
func (c *connectionConfig) defineTLS(def *connect.ConfigDef, declare func()) {
	def.NoEffectIf(func() bool {
		return len(c.urls) > 0 && !slices.ContainsFunc(c.urls, func(u *url.URL) bool { return !isPlainHTTP(u) })
	}, "connection.url has no https URL, so nothing is encrypted.", declare)
}

func isPlainHTTP(u *url.URL) bool { return u.Scheme == "http" }

func (c *connectionConfig) parseURLs(list string) error {
	c.urls, c.bareHosts = nil, nil
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		bare := !strings.Contains(text, "://")
		if bare {
			text = "https://" + text
		}
		u, err := url.Parse(text)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
			return errURL
		}
		if c.urls = append(c.urls, u); bare {
			c.bareHosts = append(c.bareHosts, u)
		}
	}
	if len(c.urls) == 0 {
		return errors.New("at least one URL is needed")
	}
	return nil
}

func (c *connectionConfig) checkURLs() error {
	switch {
	case !c.aws.signs() && len(c.bareHosts) > 0:
		return errURL
	case c.aws.signs() && (len(c.urls) > 1 || c.urls[0].User != nil):
		return errors.New("SigV4 takes one endpoint, without a user name")
	default:
		return nil
	}
}

type proxyConfig struct {
	host     string
	port     int
	username string
	password connect.Secret
}

func (p *proxyConfig) Define(def *connect.ConfigDef) {
	def.Group("Proxy")
	def.String(&p.host, "proxy.host", "The host of an HTTP proxy, which is used only for requests to connection.url.").Default("").Check(func() error {
		if p.host == "" && p.username != "" {
			return errors.New("proxy.username needs it")
		}
		if net.ParseIP(p.host) == nil && strings.ContainsAny(p.host, ":/@ ") {
			return errors.New("it is a host alone, without a scheme or a port")
		}
		return nil
	})
	def.Int(&p.port, "proxy.port", "The proxy's port.").Default("8080").Between(1, 65535)
	def.String(&p.username, "proxy.username", "The user name for the proxy.").Default("").Check(func() error {
		if (p.username == "") != (p.password.Reveal() == "") {
			return errors.New("it goes together with proxy.password")
		}
		return nil
	})
	def.Password(&p.password, "proxy.password", "The password for the proxy.")
}

// url returns nil if there is no proxy.
func (p *proxyConfig) url() *url.URL {
	if p.host == "" {
		return nil
	}
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(p.host, strconv.Itoa(p.port))}
	if p.username != "" {
		u.User = url.UserPassword(p.username, p.password.Reveal())
	}
	return u
}
