package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/jaas"
)

const mechanismMSK = "AWS_MSK_IAM"

// The login module of each mechanism.
var loginModules = map[string]string{
	sarama.SASLTypePlaintext:   "PlainLoginModule",
	sarama.SASLTypeSCRAMSHA256: "ScramLoginModule",
	sarama.SASLTypeSCRAMSHA512: "ScramLoginModule",
	sarama.SASLTypeOAuth:       "OAuthBearerLoginModule",
	mechanismMSK:               "IAMLoginModule",
}

// A login sets up SASL for a connection to addr. The context lasts as long as
// the connection, on which the broker may ask for the login again.
type login func(ctx context.Context, addr string, config *sarama.Config)

type saslConfig struct {
	mechanism    string
	loginHandler string
	oauth        oauthConfig
	login        login
}

func (s *saslConfig) define(def *connect.ConfigDef) {
	var text connect.Secret
	def.String(&s.mechanism, "sasl.mechanism", "How to log in.").Default("GSSAPI").Check(func() error {
		if s.mechanism = strings.ToUpper(s.mechanism); loginModules[s.mechanism] == "" {
			return errors.New("the supported mechanisms are " + strings.Join(slices.Sorted(maps.Keys(loginModules)), ", "))
		}
		return nil
	})
	defineHandler(def, &s.loginHandler, "sasl.login.callback.handler.class", oauthHandler, mskOAuthHandler, googleHandler)
	defineHandler(def, new(string), "sasl.client.callback.handler.class", "IAMClientCallbackHandler", mskOAuthHandler)
	def.Unsupported(connect.ConfigClass, "sasl.login.class", "Java classes cannot be loaded.")
	s.oauth.define(def)
	def.Password(&text, "sasl.jaas.config", "The login module and its options.").Check(func() error {
		if loginModules[s.mechanism] == "" {
			return nil
		}
		module, err := jaas.Parse(text.Reveal())
		if err == nil {
			s.login, err = s.newLogin(def, module)
		}
		return err
	})
}

// defineHandler declares a key that names a Java class, of which only those whose work is built in will do.
func defineHandler(def *connect.ConfigDef, p *string, key string, known ...string) {
	choices := strings.Join(known, " or ")
	def.Func(connect.ConfigClass, key, "If set, "+choices+".", func(class string) error {
		if *p = (jaas.Module{Class: class}).Name(); class != "" && !slices.Contains(known, *p) {
			return errors.New("Java classes cannot be loaded; the work of " + choices + " is built in")
		}
		return nil
	})
}

func (s *saslConfig) newLogin(def *connect.ConfigDef, module jaas.Module) (login, error) {
	// Java takes a user name and a password from either module.
	passwords := []string{"PlainLoginModule", "ScramLoginModule"}
	wanted := loginModules[s.mechanism]
	switch {
	case slices.Contains(passwords, wanted) && slices.Contains(passwords, module.Name()):
		return passwordLogin(s.mechanism, module.Options)
	case module.Name() != wanted:
		return nil, fmt.Errorf("the mechanism %s needs the login module %s", s.mechanism, wanted)
	case s.mechanism == mechanismMSK || s.loginHandler == mskOAuthHandler:
		return mskLogin(module.Options)
	case s.loginHandler == googleHandler:
		return bearerLogin(googleToken, nil), onlyOptions(module.Options)
	case s.loginHandler == oauthHandler || s.oauth.hasEndpoint():
		return s.oauth.login(def, module.Options)
	default:
		return unsecuredLogin(module.Options)
	}
}

// onlyOptions refuses an option that would be passed over. A name that ends in "_" or "." is a prefix.
func onlyOptions(options map[string]string, known ...string) error {
	for _, option := range slices.Sorted(maps.Keys(options)) {
		// Two that are copied from one guide to the next, and do nothing in Java either.
		harmless := option == "serviceName" || option == "debug"
		if !harmless && !slices.ContainsFunc(known, func(name string) bool {
			return option == name || strings.TrimRight(name, "_.") != name && strings.HasPrefix(option, name)
		}) {
			return fmt.Errorf("the option %s is not supported; this login takes %s", option, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

func passwordLogin(mechanism string, options map[string]string) (login, error) {
	auth := scram.Auth{User: options["username"], Pass: options["password"], IsToken: strings.EqualFold(options["tokenauth"], "true")}
	if auth.User == "" || auth.Pass == "" {
		return nil, errors.New("the options username and password are required")
	}
	hashed := auth.AsSha256Mechanism()
	if mechanism == sarama.SASLTypeSCRAMSHA512 {
		hashed = auth.AsSha512Mechanism()
	}
	return func(ctx context.Context, _ string, config *sarama.Config) {
		s := &config.Net.SASL
		s.Mechanism, s.User, s.Password = sarama.SASLMechanism(mechanism), auth.User, auth.Pass
		s.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
			return &scramExchange{open: func() (sasl.Session, []byte, error) { return hashed.Authenticate(ctx, "") }}
		}
	}, onlyOptions(options, "username", "password", "tokenauth", "user_") // A broker's entry also lists its users.
}

// scramExchange lends sarama, which has no SCRAM, that of franz-go.
type scramExchange struct {
	open    func() (sasl.Session, []byte, error)
	session sasl.Session
	done    bool
}

func (e *scramExchange) Begin(_, _, _ string) error { return nil }

func (e *scramExchange) Step(challenge string) (string, error) {
	var response []byte
	var err error
	if e.session == nil {
		e.session, response, err = e.open()
	} else {
		e.done, response, err = e.session.Challenge([]byte(challenge))
	}
	return string(response), err
}

func (e *scramExchange) Done() bool { return e.done }
