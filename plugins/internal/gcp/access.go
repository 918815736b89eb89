package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/waiting"
)

// Access is the part of a config that says where a gRPC service is, and as whom
// to call it. The keys for credentials are those of Google's Pub/Sub connector.
type Access struct {
	service string
	// endpoint is nil for the public one.
	endpoint *url.URL
	// keys holds the sources that are set, in order of precedence.
	keys []func() (Key, error)
	// Plain turns off TLS and credentials, and puts the worker's variable before the endpoint. Its key must be declared before [Access.Define].
	Plain bool
}

// Define declares the keys for a service such as "spanner", whose address is under endpointKey.
func (a *Access) Define(def *connect.ConfigDef, service, endpointKey string) {
	a.service = service
	a.defineKeys(def, "gcp.sa.credentials", "a service account's key", func(k Key) bool { return k.kind == credentials.ServiceAccount })
	a.defineKeys(def, "gcp.credentials", "a Google credential", func(Key) bool { return true })

	doc := "The service's host[:port]. An http:// prefix turns off TLS and the worker's own credentials. " +
		"The worker's " + a.emulatorVariable() + " replaces the default."
	def.Func(connect.ConfigString, endpointKey, doc, func(text string) (err error) {
		if text == "" || text == a.publicAddress() {
			return nil
		}
		if a.Plain && !strings.Contains(text, "://") {
			text = "http://" + text
		} else if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		a.endpoint, err = ParseEndpoint(text)
		return err
	}).Default(a.publicAddress()).Check(func() error {
		if a.Plain && a.endpoint != nil && a.endpoint.Scheme != "http" {
			return errors.New("an emulator has no TLS")
		}
		if a.endpoint != nil && a.endpoint.Scheme == "https" && !IsGoogles(a.endpoint) && len(a.keys) == 0 {
			return errors.New("application default credentials go only to hosts under googleapis.com; give a key")
		}
		return nil
	})
}

func (a *Access) publicAddress() string { return PublicEndpoint(a.service).Host + ":443" }

func (a *Access) emulatorVariable() string { return strings.ToUpper(a.service) + "_EMULATOR_HOST" }

func (a *Access) defineKeys(def *connect.ConfigDef, prefix, what string, fits func(Key) bool) {
	add := func(read func() ([]byte, error), inline bool) error {
		load := func() (Key, error) {
			text, err := read()
			if err != nil {
				return Key{}, err
			}
			key, err := ParseKey(text)
			switch {
			case err != nil:
				return key, err
			case !fits(key):
				return key, errors.New("it is not " + what)
			case inline && !key.SafeInline():
				return key, errors.New("only a service account's or a user's key may be given inline: " +
					"other kinds can name files and programs on the worker, so they need gcp.credentials.file.path")
			}
			return key, nil
		}
		a.keys = append(a.keys, load)
		key, err := load()
		if err == nil {
			_, err = key.Credentials(nil)
		}
		return err
	}

	var path string
	def.String(&path, prefix+".file.path", "The path of "+what+" in JSON, under the worker's file.allowed.paths.").
		Importance(connect.ImportanceMedium).Check(func() error {
		if path == "" {
			return nil
		}
		file, err := def.ResolveFile(path)
		if err != nil {
			return err
		}
		return add(func() ([]byte, error) { return ReadKeyFile(file) }, false)
	})
	var inline connect.Secret
	def.Password(&inline, prefix+".json", "The text of "+what+" in JSON. Without any key, the worker's own credentials are used.").
		Importance(connect.ImportanceMedium).Check(func() error {
		if inline.Reveal() == "" {
			return nil
		}
		if path != "" && prefix == "gcp.credentials" {
			return errors.New("it must not be set together with gcp.credentials.file.path")
		}
		return add(func() ([]byte, error) { return []byte(inline.Reveal()), nil }, true)
	})
}

// Dial is [Dial] for the configured service. Its calls carry the credentials.
func (a *Access) Dial(options ...grpc.DialOption) (*grpc.ClientConn, error) {
	if host := os.Getenv(a.emulatorVariable()); host != "" && (a.endpoint == nil || a.Plain) {
		endpoint, err := ParseEndpoint("http://" + strings.TrimPrefix(host, "http://"))
		if err != nil {
			return nil, fmt.Errorf("%s must be host:port", a.emulatorVariable())
		}
		return Dial(endpoint, options...)
	}
	switch {
	case a.Plain && a.endpoint == nil:
		return nil, fmt.Errorf("the config asks for an emulator, and neither it nor the worker's %s gives an address", a.emulatorVariable())
	case a.Plain:
		return Dial(a.endpoint, options...)
	}
	endpoint := cmp.Or(a.endpoint, PublicEndpoint(a.service))
	loaded, err := a.credentials(endpoint)
	if err != nil {
		return nil, fmt.Errorf("load the credentials: %w", err)
	}
	if loaded != nil {
		options = append(options, grpc.WithPerRPCCredentials(bearer{loaded}))
	}
	return Dial(endpoint, options...)
}

// credentials returns nil if none are to be sent.
func (a *Access) credentials(endpoint *url.URL) (*auth.Credentials, error) {
	// Tokens last an hour, so no connection is worth keeping.
	wire := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	client := &http.Client{Transport: waiting.Transport{Next: wire}, Timeout: time.Minute}
	switch {
	case len(a.keys) > 0:
		key, err := a.keys[0]()
		if err != nil {
			return nil, err
		}
		return key.Credentials(client)
	case IsGoogles(endpoint):
		return WorkerCredentials(client)
	}
	return nil, nil
}

// bearer adds an access token to each call.
type bearer struct{ credentials *auth.Credentials }

// GetRequestMetadata gives its errors a status, or gRPC would report a token server's outage as a refusal.
func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := b.credentials.Token(ctx)
	if err != nil {
		code := codes.Unavailable
		if TokenRefused(err) {
			code = codes.Unauthenticated
		}
		return nil, status.Errorf(code, "get an access token: %v", err)
	}
	headers := map[string]string{"authorization": "Bearer " + token.Value}
	if project, _ := b.credentials.QuotaProjectID(ctx); project != "" {
		headers[QuotaProjectHeader] = project
	}
	return headers, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
