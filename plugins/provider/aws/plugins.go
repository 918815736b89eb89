// Package aws has the config provider for AWS Secrets Manager, with the parameters of each Java class that it replaces.
package aws

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider/internal/fields"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// Plugins returns the provider under its Java class names.
func Plugins() []connect.Plugin {
	plugin := func(class string, define func(*provider, *connect.ConfigDef)) connect.Plugin {
		return connect.ProviderPlugin{Class: class, New: func() connect.ConfigProvider { return newProvider(define) }}
	}
	return []connect.Plugin{
		plugin("com.amazonaws.kafka.config.providers.SecretsManagerConfigProvider", (*provider).defineAmazons),
		plugin("io.confluent.csid.config.provider.aws.SecretsManagerConfigProvider", (*provider).defineConfluents),
		plugin("com.github.jcustenborder.kafka.config.aws.SecretsManagerConfigProvider", (*provider).defineCustenborders),
		plugin("io.lenses.connect.secrets.providers.AWSSecretProvider", (*provider).defineLenses),
	}
}

const (
	regionDoc   = "The secrets' region. By default it is that of AWS_REGION or the profile."
	endpointDoc = "The service's URL, in place of the region's."
	prefixDoc   = "What to put before each secret's name."
	ttlDoc      = "How soon to read a secret again, if that is before the worker's config.reload.interval.ms."
)

func (p *provider) defineAmazons(def *connect.ConfigDef) {
	var notFound string
	def.String(&p.service.region, "region", regionDoc)
	remote.DefineURL(def, &p.service.endpoint, "endpoint", endpointDoc)
	connect.Enum(def, &notFound, "NotFoundStrategy", "With ignore, a missing secret or key stands for an empty value.", "fail", "ignore").
		Default("fail").Check(func() error {
		p.missingIsEmpty = notFound == "ignore"
		return nil
	})
	p.cutKey = cutLifetime
}

// cutLifetime splits KEY?ttl=MILLISECONDS.
func cutLifetime(written string) (string, time.Duration, error) {
	key, option, found := strings.Cut(written, "?")
	millis, err := strconv.ParseUint(strings.TrimPrefix(option, "ttl="), 10, 40)
	if found && err != nil {
		return "", 0, fmt.Errorf("%s must be KEY or KEY?ttl=MILLISECONDS", written)
	}
	return key, time.Duration(millis) * time.Millisecond, nil
}

func (p *provider) defineConfluents(def *connect.ConfigDef) {
	var prefix string
	var isJSON bool
	p.defineAccount(def)
	remote.DefineURL(def, &p.service.endpoint, "endpoint.override", endpointDoc)
	def.String(&prefix, "secret.prefix", prefixDoc)
	def.Millis(&p.lifetime, "secret.ttl.ms", ttlDoc)
	def.Bool(&isJSON, "use.json", "Take a secret for a JSON object. Otherwise it is one value, whose key is its name.").Default("true")
	remote.DefineConfluents(def)
	p.locate = func(path string) (location, error) {
		name, version, err := remote.CutVersion(path)
		at := location{id: prefix + name, version: version}
		if !isJSON {
			at.wholeKey = name
		}
		return at, err
	}
}

func (p *provider) defineCustenborders(def *connect.ConfigDef) {
	var prefix string
	p.defineAccount(def)
	def.String(&prefix, "secret.prefix", prefixDoc+" A slash comes between them.")
	def.Millis(&p.lifetime, "secret.ttl.ms", ttlDoc)
	p.locate = func(name string) (location, error) { return location{id: path.Join(prefix, name)}, nil }
}

func (p *provider) defineLenses(def *connect.ConfigDef) {
	var method, kind string
	p.defineAccount(def)
	remote.DefineURL(def, &p.service.endpoint, "aws.endpoint.override", endpointDoc)
	connect.Enum(def, &method, "aws.auth.method", "Whether to use the access key, or AWS's default credentials.", "credentials", "default").
		Default("credentials").Check(func() error {
		if method == "default" {
			p.service.accessKey = ""
		} else if p.service.accessKey == "" {
			return errors.New("set aws.access.key and aws.secret.key, or set this to default")
		}
		return nil
	})
	connect.Enum(def, &kind, "secret.type", "Whether a secret is a JSON object, or one value with the key value.", "json", "string").Default("json")
	def.Millis(&p.lifetime, "secret.default.ttl", ttlDoc)
	p.reading = fields.Lenses
	p.locate = func(name string) (location, error) {
		if kind == "string" {
			return location{id: name, wholeKey: "value"}, nil
		}
		return location{id: name}, nil
	}
}

func (p *provider) defineAccount(def *connect.ConfigDef) {
	s := &p.service
	def.String(&s.region, "aws.region", regionDoc)
	def.Password(&s.secretKey, "aws.secret.key", "The secret of the access key.")
	def.String(&s.accessKey, "aws.access.key", "The ID of an access key, in place of AWS's default credentials.").Check(func() error {
		if (s.accessKey == "") != (s.secretKey.Reveal() == "") {
			return errors.New("it and aws.secret.key go together")
		}
		return nil
	})
}
