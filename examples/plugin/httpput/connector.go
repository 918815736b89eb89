// Package httpput is a sink that stores each record's value, as JSON, with an HTTP PUT.
//
// It is exactly once because its writes are repeatable. A record's URL is made of its
// place in Kafka, so a retry, a replay or a replaced task puts the same document in the
// same place. The server must answer 2xx only once the document is durable.
package httpput

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/lockstep/lockstep/connect"
)

var urlPerRecord = connect.Strategy{
	Name:      "url_per_record",
	Guarantee: connect.ExactlyOnce,
	Protocol:  connect.Repeatable,
	Doc:       "Each record has a URL of its own, so writing it again changes nothing.",
}

// Plugin describes the sink to a worker.
func Plugin() connect.SinkPlugin {
	return connect.SinkPlugin{
		Class:      "com.example.HttpPutSinkConnector",
		TaskClass:  "com.example.HttpPutSinkTask",
		Strategies: []connect.Strategy{urlPerRecord},
		New:        func() connect.SinkConnector { return &connector{} },
	}
}

type connector struct {
	base    *url.URL
	token   connect.Secret
	timeout time.Duration
}

func (c *connector) Define(def *connect.ConfigDef) {
	def.Func(connect.ConfigString, "http.url", "The URL below which records are stored.", c.parseURL).Required()
	def.Password(&c.token, "http.token", "A bearer token for each request.")
	def.Millis(&c.timeout, "http.timeout.ms", "How long a request may take.").Default("10000").AtLeast(1)
}

func (c *connector) parseURL(text string) error {
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return errors.New("it must be an http or https URL")
	}
	if base.User != nil || base.RawQuery != "" {
		return errors.New("it must have no password and no query, since errors quote it")
	}
	c.base = base
	return nil
}

// Strategy has no choice to make: exactly once also satisfies a user who wants less.
func (*connector) Strategy(connect.Guarantee) (connect.Strategy, error) { return urlPerRecord, nil }

func (c *connector) Open(context.Context, connect.SinkEnv) (connect.SinkTask, error) {
	return newTask(c), nil
}

// Probe serves `worker check --live`.
func (c *connector) Probe(_ context.Context, env connect.ProbeEnv) {
	if env.Try("The server answers, and does not refuse the token", newTask(c).head) {
		env.Skip("A document is durable once it is acknowledged", "that would take a crash of the server")
	}
}
