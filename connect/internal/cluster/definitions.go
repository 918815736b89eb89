package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// define is [Node.resolve] for a config that has to be valid.
func (n *Node) define(ctx context.Context, props map[string]string) (*catalog.Definition, *catalog.Report, error) {
	return valid(n.resolve(ctx, props))
}

func valid(definition *catalog.Definition, report *catalog.Report, err error) (*catalog.Definition, *catalog.Report, error) {
	if err == nil && definition == nil {
		err = invalidConfig(report)
	}
	return definition, report, err
}

// unmask reads a client's config, in which [hidden] stands for a password of the connector that it names.
func (n *Node) unmask(ctx context.Context, sent map[string]string) (*catalog.Edit, error) {
	if catalog.HasMask(sent) {
		if err := n.store.Configs.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	var stored map[string]string
	if c, exists := n.store.Configs.Connector(sent[catalog.KeyName]); exists {
		stored = c.Config
	}
	return n.Catalog.Unmask(sent, stored), nil
}

func (n *Node) resolveEdit(ctx context.Context, edit *catalog.Edit) (*catalog.Definition, *catalog.Report, error) {
	definition, report, err := n.resolveTo(ctx, javahost.Full, edit.Config)
	if err != nil {
		return nil, nil, err
	}
	return edit.Finish(definition, report), report, nil
}

func (n *Node) resolve(ctx context.Context, props map[string]string) (*catalog.Definition, *catalog.Report, error) {
	return n.resolveTo(ctx, javahost.Classes, props)
}

// resolveTo examines a Java connector's config to a depth. As in Java, only a config that a user sends is validated in full.
func (n *Node) resolveTo(ctx context.Context, depth javahost.Depth, props map[string]string) (*catalog.Definition, *catalog.Report, error) {
	if _, err := n.Catalog.ConnectorOf(props); err != nil {
		return nil, nil, &Error{Invalid, err.Error()}
	}
	type resolved struct {
		definition *catalog.Definition
		report     *catalog.Report
	}
	result, err := guard.Call(ctx, 0, func() (r resolved, err error) {
		r.definition, r.report, err = n.resolveHere(depth, props)
		return r, err
	})
	if errors.Is(err, guard.ErrHung) {
		err = ctx.Err()
	}
	return result.definition, result.report, JavasRefusal(err)
}

func invalidConfig(report *catalog.Report) error {
	var problems []string
	for _, s := range report.Settings {
		if s.Err != nil {
			problems = append(problems, s.Err.Error())
		}
	}
	return refuse(Invalid, "Connector configuration is invalid and contains the following %d error(s):\n%s\n"+
		"You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`",
		len(problems), strings.Join(problems, "\n"))
}

// connectorLog is for what is done on a connector's behalf outside its tasks.
func (n *Node) connectorLog(d *catalog.Definition) *slog.Logger {
	return d.Secrets.ConcealLog(n.Log.With("connector", d.Name))
}

func newClient(config kafka.ClientConfig, defaultID string, log *slog.Logger) *kafka.Client {
	config.ID = cmp.Or(config.ID, defaultID)
	return kafka.NewClient(config, log)
}
