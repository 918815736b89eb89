package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// A KafkaServer is a broker that its owner may stop and start.
type KafkaServer struct {
	*Kafka
	*Process

	clusterID, controllerAddr string
}

// StartKafka starts a new one-node cluster on port, which may be [AnyPort].
func (b *Bed) StartKafka(ctx context.Context, port int) (*KafkaServer, error) {
	return b.StartKafkaWith(ctx, port, KafkaOptions{})
}

// StartKafkaWith is [Bed.StartKafka] for a broker of another version, or with more listeners.
func (b *Bed) StartKafkaWith(ctx context.Context, port int, options KafkaOptions) (*KafkaServer, error) {
	addr, err := listenAddr(port)
	if err != nil {
		return nil, err
	}
	controllerAddr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	return b.startBroker(ctx, newClusterID(), addr, controllerAddr, options)
}

// StartKafkaCluster starts that many brokers, with node IDs from 1. Each is also a controller, and has
// a replica of every partition that Kafka creates by itself. A majority of them must have each write.
func (b *Bed) StartKafkaCluster(ctx context.Context, size int, options KafkaOptions) ([]*KafkaServer, error) {
	addrs, controllerAddrs, voters := make([]string, size), make([]string, size), make([]string, size)
	errs := make([]error, size)
	for i := range size {
		if addrs[i], errs[i] = FreeAddr(); errs[i] == nil {
			controllerAddrs[i], errs[i] = FreeAddr()
		}
		voters[i] = fmt.Sprintf("%d@%s", i+1, controllerAddrs[i])
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	all, majority := strconv.Itoa(size), strconv.Itoa(size/2+1)
	replicated := Properties{
		"controller.quorum.voters":                 strings.Join(voters, ","),
		"default.replication.factor":               all,
		"offsets.topic.replication.factor":         all,
		"transaction.state.log.replication.factor": all,
		"min.insync.replicas":                      majority,
		"transaction.state.log.min.isr":            majority,
	}.With(options.Properties)

	// None is ready before the others have started.
	clusterID, servers := newClusterID(), make([]*KafkaServer, size)
	var starting sync.WaitGroup
	for i := range size {
		node := options
		node.Properties = replicated.With(Properties{"node.id": strconv.Itoa(i + 1)})
		starting.Go(func() { servers[i], errs[i] = b.startBroker(ctx, clusterID, addrs[i], controllerAddrs[i], node) })
	}
	starting.Wait()
	return servers, errors.Join(errs...)
}

// AddBroker starts a broker that is no controller, in the cluster of a server that [Bed.StartKafkaWith] has started.
func (b *Bed) AddBroker(ctx context.Context, first *KafkaServer, node int, options KafkaOptions) (*KafkaServer, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	options.Properties = options.Properties.With(Properties{"node.id": strconv.Itoa(node), "process.roles": "broker", "listeners": "PLAINTEXT://" + addr})
	return b.startBroker(ctx, first.clusterID, addr, first.controllerAddr, options)
}

// newClusterID has the length of a UUID in base64.
func newClusterID() string { return rand.Text()[:22] }

func (b *Bed) startBroker(ctx context.Context, clusterID, addr, controllerAddr string, options KafkaOptions) (*KafkaServer, error) {
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	java, err := options.command(ctx, in)
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("kafka")
	if err != nil {
		return nil, err
	}

	config := filepath.Join(p.dir, "server.properties")
	properties := brokerProperties(addr, controllerAddr, p.dir).With(options.Properties)
	for _, listener := range options.Listeners {
		properties["listeners"] += "," + listener
		properties["advertised.listeners"] += "," + listener
	}
	if err := properties.writeFile(config); err != nil {
		return nil, err
	}
	format := java(quickJVM, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", config)
	if err := runTool(ctx, format...); err != nil {
		return nil, err
	}

	kafka := &Kafka{Addr: addr}
	p.argv = java(append([]string{"-Xmx1g"}, b.ServerJVM...), "kafka.Kafka", config)
	p.ready = func(ctx context.Context) error {
		// The client would retry a closed port, and hide a broker that has died.
		if err := listening(ctx, addr); err != nil {
			return err
		}
		return kafka.Ready(ctx)
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &KafkaServer{kafka, p, clusterID, controllerAddr}, nil
}

func brokerProperties(addr, controllerAddr, dir string) Properties {
	return Properties{
		"node.id":                   "1",
		"process.roles":             "broker,controller",
		"listeners":                 "PLAINTEXT://" + addr + ",CONTROLLER://" + controllerAddr,
		"advertised.listeners":      "PLAINTEXT://" + addr,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  "1@" + controllerAddr,
		"log.dirs":                  filepath.Join(dir, "data"),

		"offsets.topic.replication.factor":                 "1",
		"transaction.state.log.replication.factor":         "1",
		"transaction.state.log.min.isr":                    "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",

		// These only shorten waits: for coordinators, rebalances, evictions and the broker's own restart.
		"offsets.topic.num.partitions":         "1",
		"transaction.state.log.num.partitions": "1",
		"group.initial.rebalance.delay.ms":     "0",
		"group.min.session.timeout.ms":         "1000",
		"broker.heartbeat.interval.ms":         "500",
		"broker.session.timeout.ms":            "5000",
	}
}
