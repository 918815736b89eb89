// Package devbroker embeds a Kafka broker, for trying the worker and for tests.
// It keeps everything in memory.
package devbroker

import (
	"bufio"
	"fmt"
	"math"
	"net"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Start serves the Kafka protocol on a listener, until the cluster is closed.
func Start(listener net.Listener) (*kfake.Cluster, error) {
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return brokerListener{listener}, nil }),
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(1),
	)
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	// Configs written for production ask for three replicas, and should work here too.
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if create, ok := req.(*kmsg.CreateTopicsRequest); ok {
			for i := range create.Topics {
				create.Topics[i].ReplicationFactor = min(create.Topics[i].ReplicationFactor, 1)
			}
		}
		return nil, nil, false
	})
	cluster.ControlKey(kmsg.DescribeProducers.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		describe, ok := req.(*kmsg.DescribeProducersRequest)
		if !ok {
			return nil, nil, false
		}
		return noProducers(describe), nil, true
	})
	cluster.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if fetch, ok := req.(*kmsg.FetchRequest); ok && fetch.IsolationLevel == readCommitted {
			limitByPartition(fetch)
		}
		return nil, nil, false
	})
	cluster.ControlKey(kmsg.JoinGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if join, ok := req.(*kmsg.JoinGroupRequest); ok {
			join.RebalanceTimeoutMillis = min(join.RebalanceTimeoutMillis, longestRebalanceMillis)
		}
		return nil, nil, false
	})
	return cluster, nil
}

// longestRebalanceMillis replaces a consumer's five minutes. If a member leaves while it awaits its
// assignment, kfake miscounts those that have joined, and the next rebalance lasts until its timeout.
const longestRebalanceMillis = 15_000

const readCommitted = 1

// limitByPartition moves a request's size limit to its partitions. Where a reply reaches the limit of the
// whole request, kfake leaves out the list of aborted transactions, and their records pass for committed.
func limitByPartition(fetch *kmsg.FetchRequest) {
	for _, topic := range fetch.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].PartitionMaxBytes = min(topic.Partitions[i].PartitionMaxBytes, fetch.MaxBytes)
		}
	}
	fetch.MaxBytes = math.MaxInt32
}

// noProducers replaces kfake's answer, which lists a producer that has added a partition to its transaction and
// has not written there. Kafka does not, so a task would take its predecessor's offsets to be stored, and commit
// the records without them. With no producer listed the task aborts, which is safe since this broker tears no commit.
func noProducers(req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	res := &kmsg.DescribeProducersResponse{Version: req.Version}
	for _, topic := range req.Topics {
		answer := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DescribeProducersResponseTopicPartition{Partition: partition})
		}
		res.Topics = append(res.Topics, answer)
	}
	return res
}

type brokerListener struct{ net.Listener }

func (l brokerListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &screenedConn{Conn: conn, reader: bufio.NewReader(conn)}, nil
}

// Addr is what the broker advertises. Clients must be able to dial it, which "every interface" is not.
func (l brokerListener) Addr() net.Addr {
	bound, ok := l.Listener.Addr().(*net.TCPAddr)
	if !ok || !bound.IP.IsUnspecified() {
		return l.Listener.Addr()
	}
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
			return &net.TCPAddr{IP: network.IP, Port: bound.Port}
		}
	}
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.Port}
}
