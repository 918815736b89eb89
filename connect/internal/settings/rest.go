package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/metrics"
	"github.com/lockstep/lockstep/connect/ssl"
)

const keyMetricsListeners = "metrics.listeners"

// REST says where the worker listens, and whom it lets in.
type REST struct {
	Listeners []Listener
	// AdminListeners serve the routes under /admin, if SeparateAdmin is set. There may be none.
	AdminListeners []Listener
	SeparateAdmin  bool
	// TLS is for Listeners and for requests to other workers.
	TLS, AdminTLS ServerTLS

	// Passwords is by user. If it is empty, no request needs one.
	Passwords map[string]string
	// CORS is off if there are no Origins.
	Origins, Methods []string
	Headers          []HeaderRule
	// AllowedHosts are the worker's names besides those that it knows. See [REST.AnswersTo].
	AllowedHosts []string

	// MetricsListeners serve the metrics alone, to anyone.
	MetricsListeners []Listener
	MetricNames      metrics.Names
	// Profiles says whether Go's are served.
	Profiles bool

	advertisedScheme string
	advertisedHost   string
	advertisedPort   int
}

// Listener is one address of the API.
type Listener struct {
	// Scheme is http or https.
	Scheme string
	Addr   string
}

// Secure reports whether the listener speaks TLS.
func (l Listener) Secure() bool { return l.Scheme == "https" }

func (r *REST) define(def *connect.ConfigDef) {
	var listeners, admin, scraped []string
	var host string
	var port int
	def.String(&host, "rest.host.name", "The address to listen on, if listeners is not set.")
	def.Int(&port, "rest.port", "The port to listen on, if listeners is not set.").Default("8083").Between(0, 65535)
	def.List(&listeners, "listeners", "The URLs to listen on, such as http://:8083.").Check(func() (err error) {
		if r.Listeners, err = parseListeners(listeners); len(listeners) == 0 {
			r.Listeners = []Listener{{"http", net.JoinHostPort(host, strconv.Itoa(port))}}
		}
		return err
	})
	def.List(&admin, "admin.listeners", "The only URLs at which to serve /admin.").Check(func() (err error) {
		r.AdminListeners, err = parseListeners(admin)
		return err
	})
	def.String(&r.advertisedHost, "rest.advertised.host.name", "The host at which other workers reach this one. By default it is the listener's, or the machine's name.")
	def.Int(&r.advertisedPort, "rest.advertised.port", "The port at which they reach it. Host and port are the worker's ID, which no other live worker may have.").Between(0, 65535)
	connect.Enum(def, &r.advertisedScheme, "rest.advertised.listener", "The scheme by which they reach it. By default it is http, if a listener has that.", "http", "https")

	def.List(&scraped, keyMetricsListeners, "Further http URLs, at which to serve /metrics alone and without a password.").Check(func() (err error) {
		if r.MetricsListeners, err = parseListeners(scraped); slices.ContainsFunc(r.MetricsListeners, Listener.Secure) {
			return errors.New("these cannot be https; the main listeners serve /metrics too")
		}
		return err
	})
	r.MetricNames.Define(def)
	def.Bool(&r.Profiles, "admin.pprof.enable", "Serve Go's profiles under /admin/pprof/.").Default("false")

	def.List(&r.AllowedHosts, KeyAllowedHosts, "Other host names under which a browser may change a worker without authentication.").
		Check(func() error { return checkHosts(r.AllowedHosts) })
	def.List(&r.Origins, "access.control.allow.origin", "The origins whose pages may use the API.")
	def.List(&r.Methods, "access.control.allow.methods", "The methods that those pages may use. By default they are GET, POST and HEAD.")
	def.Func(connect.ConfigString, "response.http.headers.config", "Headers to add to every reply.", func(text string) (err error) {
		r.Headers, err = parseHeaderRules(text)
		return err
	})
}

func parseListeners(urls []string) ([]Listener, error) {
	var listeners []Listener
	for _, listener := range urls {
		u, err := url.Parse(listener)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
			return nil, errors.New("each listener is http://host:port or https://host:port, where the host may be empty")
		}
		listeners = append(listeners, Listener{u.Scheme, u.Host})
	}
	return listeners, nil
}

// Advertised returns the URL by which others know this worker; its host is the
// worker's ID. Ports holds the port that each of Listeners is bound to.
func (r *REST) Advertised(ports []int) *url.URL {
	// As in Java, http is preferred.
	wanted := cmp.Or(r.advertisedScheme, "http")
	chosen := max(0, slices.IndexFunc(r.Listeners, func(l Listener) bool { return l.Scheme == wanted }))
	host := r.advertisedHost
	if host == "" {
		host, _, _ = net.SplitHostPort(r.Listeners[chosen].Addr)
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname()
		}
	}
	return &url.URL{
		Scheme: cmp.Or(r.advertisedScheme, r.Listeners[chosen].Scheme),
		Host:   net.JoinHostPort(cmp.Or(host, "localhost"), strconv.Itoa(cmp.Or(r.advertisedPort, ports[chosen]))),
		// As Java spells it, so that a leader knows a worker that returns as the other kind.
		Path: "/",
	}
}

// addTLS reads the listeners' TLS settings, and reports whether those are the worker's plain ssl.* keys.
func (r *REST) addTLS(report *catalog.Report, props map[string]string) (plain bool) {
	_, r.SeparateAdmin = props["admin.listeners"]
	for _, group := range []struct {
		prefix    string
		listeners []Listener
		tls       *ServerTLS
	}{{"listeners.https.", r.Listeners, &r.TLS}, {"admin.listeners.https.", r.AdminListeners, &r.AdminTLS}} {
		group.tls.serves = slices.ContainsFunc(group.listeners, Listener.Secure)
		// As in Java, one key under the prefix hides all that are without it.
		if len(catalog.WithPrefix(props, group.prefix)) == 0 {
			group.prefix = ""
			plain = plain || group.tls.serves || r.advertisedScheme == "https"
		}
		if group.tls.serves || group.tls == &r.TLS {
			report.Add("", group.prefix+"ssl.", group.tls, props, connect.FilesAnywhere())
		}
	}
	return plain
}

// ServerTLS is the TLS settings of a group of listeners.
type ServerTLS struct {
	ssl.Settings
	serves     bool
	clientAuth string
}

var clientAuthTypes = map[string]tls.ClientAuthType{
	"none": tls.NoClientCert, "requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
}

// Define implements [connect.Configurable].
func (s *ServerTLS) Define(def *connect.ConfigDef) {
	s.Settings.Define(def)
	connect.Enum(def, &s.clientAuth, "client.auth", "Whether clients of the API must have a certificate.", "none", "requested", "required").
		Default("none").Check(func() error {
		// The system's roots would let in whoever has bought a certificate.
		if s.serves && s.clientAuth != "none" && s.Roots() == nil {
			return errors.New("checking clients' certificates needs a trust store")
		}
		return nil
	})
	def.Func(connect.ConfigString, "keystore.location", "", func(string) error { return nil }).Check(func() error {
		if s.serves && s.Certificate() == nil {
			return errors.New("an https listener needs a key store")
		}
		return nil
	})
}

// Config returns the config for one accepted connection.
func (s *ServerTLS) Config() *tls.Config { return s.ServerConfig(clientAuthTypes[s.clientAuth]) }
