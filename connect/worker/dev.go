package worker

import (
	"context"
	"fmt"
	"maps"
	"net"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/devbroker"
	"github.com/lockstep/lockstep/connect/internal/rest"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

type devCommand struct {
	Listen      string
	KafkaListen string
	Connectors  []string
}

func devLine(p *process) *cobra.Command {
	var c devCommand
	line := &cobra.Command{
		Use:   "dev [CONNECTOR_FILE...]",
		Short: "Run a worker on an embedded broker that keeps everything in memory",
		RunE: func(line *cobra.Command, args []string) error {
			c.Connectors = args
			return c.Run(line.Context(), p)
		},
	}
	line.Flags().StringVar(&c.Listen, "listen", "127.0.0.1:8083", "the `HOST:PORT` of the REST API")
	line.Flags().StringVar(&c.KafkaListen, "kafka-listen", "127.0.0.1:9092", "the `HOST:PORT` of the embedded broker")
	return line
}

// devDefaults are those of Kafka's connect-distributed.properties, with quicker commits.
var devDefaults = map[string]string{
	"group.id":                 "connect-cluster",
	"key.converter":            "org.apache.kafka.connect.json.JsonConverter",
	"value.converter":          "org.apache.kafka.connect.json.JsonConverter",
	"config.storage.topic":     "connect-configs",
	"offset.storage.topic":     "connect-offsets",
	"status.storage.topic":     "connect-status",
	"offset.flush.interval.ms": "1000",
}

func (c *devCommand) Run(ctx context.Context, p *process) error {
	creations, err := readConnectors(c.Connectors)
	if err != nil {
		return err
	}
	kafkaListener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.KafkaListen)
	if err != nil {
		return fmt.Errorf("start the embedded broker (see --kafka-listen): %w", err)
	}
	broker, err := devbroker.Start(kafkaListener)
	if err != nil {
		return err
	}
	defer broker.Close()

	props := maps.Clone(devDefaults)
	props[catalog.KeyWorkerSupport] = string(catalog.SupportEnabled) // One worker needs no roll-out.
	given, err := settings.FromEnvironment(p.environ)
	if err != nil {
		return err
	}
	maps.Copy(props, given)
	props["bootstrap.servers"], props["listeners"] = broker.ListenAddrs()[0], "http://"+c.Listen
	w, err := newWorker(ctx, p, settings.Parse, props)
	if err != nil {
		return err
	}
	// The broker counts too: whoever reaches it can write to the config topic.
	_, restricted := props["file.allowed.paths"]
	if !restricted && w.listeners.Addr().Addr().IsLoopback() && rest.AddrOf(kafkaListener).Addr().IsLoopback() {
		w.node.Defaults.Files = connect.FilesAnywhere()
		w.routes = rest.LocalOnly(w.routes)
	}
	p.log.Info("the embedded broker is up", "kafka", props["bootstrap.servers"])
	return w.runWith(ctx, c.Connectors, creations)
}
