// Package google has the config provider for Google Secret Manager.
package google

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"

	"cloud.google.com/go/auth"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
	"github.com/lockstep/lockstep/plugins/provider/internal/fields"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// Plugins returns the provider under its Java class name.
func Plugins() []connect.Plugin {
	return []connect.Plugin{connect.ProviderPlugin{
		Class: "io.confluent.csid.config.provider.gcloud.SecretManagerConfigProvider",
		New:   func() connect.ConfigProvider { return &provider{} },
	}}
}

// The values of credential.location.
const (
	byDefault = "ApplicationDefault"
	inFile    = "File"
	inline    = "Inline"
)

var validName = regexp.MustCompile(`^[\w-]+$`)

// provider takes a secret's name, perhaps with a version, and a key in its JSON.
type provider struct {
	project  string
	isJSON   bool
	endpoint *url.URL
	// key is nil for the worker's own credentials.
	key *gcp.Key
	// credentials are found at first use, since that may ask a metadata server.
	credentials atomic.Pointer[auth.Credentials]
}

func (p *provider) Define(def *connect.ConfigDef) {
	var location, path string
	var text connect.Secret
	def.String(&p.project, "project.id", "The project that has the secrets.").Required()
	def.Bool(&p.isJSON, "use.json", "Take a secret for a JSON object. Otherwise it is one value, whose key is its name.").Default("true")
	remote.DefineURL(def, &p.endpoint, "endpoint", "The service's URL.").Default("https://secretmanager.googleapis.com")
	def.String(&path, "credential.file", "The path of a Google credential in JSON.")
	def.Password(&text, "credential.inline", "The text of a Google credential in JSON.")
	connect.Enum(def, &location, "credential.location", "Where the credentials are.", byDefault, inFile, inline).Default(byDefault).Check(func() error {
		switch {
		case location == inFile:
			return p.readKey(def, path)
		case location == inline:
			return p.useKey([]byte(text.Reveal()))
		case path != "" || text.Reveal() != "":
			return errors.New("to use credential.file or credential.inline, it must be File or Inline")
		}
		return nil
	})
	remote.DefineConfluents(def)
}

func (p *provider) readKey(def *connect.ConfigDef, path string) error {
	file, err := def.ResolveFile(path)
	if err != nil {
		return errors.New("credential.file must name a file")
	}
	text, err := gcp.ReadKeyFile(file)
	if err != nil {
		return err
	}
	return p.useKey(text)
}

func (p *provider) useKey(text []byte) error {
	key, err := gcp.ParseKey(text)
	if err == nil {
		_, err = key.Credentials(nil)
	}
	p.key = &key
	return err
}

func (p *provider) Get(ctx context.Context, path string, keys []string) (map[string]string, error) {
	values, err := p.read(ctx, path, keys)
	if err != nil {
		return nil, fmt.Errorf("the secret %q of the project %s: %w", path, p.project, err)
	}
	return values, nil
}

func (p *provider) read(ctx context.Context, path string, keys []string) (map[string]string, error) {
	name, version, err := remote.CutVersion(path)
	if version = cmp.Or(version, "latest"); err != nil {
		return nil, err
	}
	if !validName.MatchString(name) || !validName.MatchString(version) {
		return nil, errors.New("a name or a version has only letters, digits, _ and -: write ${alias:NAME:KEY}")
	}
	secret, err := p.access(ctx, name, version)
	if err != nil {
		return nil, err
	}
	all, err := fields.Whole(name, secret)
	if p.isJSON {
		all, err = fields.Parse(secret)
	}
	if err != nil {
		return nil, err
	}
	return all.Pick(keys, fields.Plain)
}

func (p *provider) access(ctx context.Context, name, version string) ([]byte, error) {
	endpoint := cmp.Or(p.endpoint, gcp.PublicEndpoint("secretmanager"))
	target := endpoint.JoinPath("v1/projects", p.project, "secrets", name, "versions", version+":access")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	client := remote.NewClient(nil)
	if err := p.authorize(ctx, client, req); err != nil {
		return nil, fmt.Errorf("get an access token: %w", err)
	}
	reply, err := remote.Send(ctx, client, req)
	if err != nil {
		return nil, err
	}
	var body struct {
		Payload *struct{ Data []byte }
		Error   struct{ Message string }
	}
	switch err := json.Unmarshal(reply.Body, &body); {
	case reply.Status != http.StatusOK:
		return nil, reply.Refusal(body.Error.Message)
	case err != nil || body.Payload == nil:
		return nil, remote.ErrUnreadable
	}
	return body.Payload.Data, nil
}

func (p *provider) authorize(ctx context.Context, client *http.Client, req *http.Request) (err error) {
	credentials := p.credentials.Load()
	if credentials == nil {
		load := gcp.WorkerCredentials
		if p.key != nil {
			load = p.key.Credentials
		}
		if credentials, err = load(client); err != nil {
			return err
		}
		p.credentials.Store(credentials)
	}
	token, err := credentials.Token(ctx)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token.Value)
	if project, _ := credentials.QuotaProjectID(ctx); project != "" {
		req.Header.Set(gcp.QuotaProjectHeader, project)
	}
	return nil
}
