package kafka

import (
	"context"
	"errors"
	"strconv"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
)

// TopicConfigs returns some of a topic's settings, or none if this client may not read them.
func (c *Client) TopicConfigs(ctx context.Context, topic string, keys ...string) (map[string]string, error) {
	return persist(ctx, c, "read the config of topic "+topic, func() (map[string]string, error) {
		res, err := requestAny(ctx, c, (*sarama.Broker).DescribeConfigs, describeConfigs(sarama.TopicResource, topic, keys...))
		if err != nil {
			return nil, err
		}
		configs, err := readConfigs(res)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil, nil
		}
		return configs, err
	})
}

// brokerConfig returns one of a broker's settings for a message, or else unknown.
func (c *Client) brokerConfig(ctx context.Context, addr, key, unknown string) string {
	cluster, err := request(ctx, c, addr, 0, (*sarama.Broker).GetMetadata, metadataQuery{topics: []string{}}.request())
	if err != nil {
		return unknown
	}
	for _, broker := range cluster.Brokers {
		if broker.Addr() != addr {
			continue
		}
		res, err := request(ctx, c, addr, 0, (*sarama.Broker).DescribeConfigs, describeConfigs(sarama.BrokerResource, strconv.Itoa(int(broker.ID())), key))
		if err != nil {
			break
		}
		if configs, _ := readConfigs(res); configs[key] != "" {
			return configs[key]
		}
	}
	return unknown
}

func describeConfigs(typ sarama.ConfigResourceType, name string, keys ...string) *sarama.DescribeConfigsRequest {
	return &sarama.DescribeConfigsRequest{Version: 2, Resources: []*sarama.ConfigResource{{Type: typ, Name: name, ConfigNames: keys}}}
}

func readConfigs(res *sarama.DescribeConfigsResponse) (map[string]string, error) {
	configs := make(map[string]string)
	for _, resource := range res.Resources {
		if err := explained(sarama.KError(resource.ErrorCode), &resource.ErrorMsg); err != nil {
			return nil, err
		}
		for _, entry := range resource.Configs {
			configs[entry.Name] = entry.Value
		}
	}
	return configs, nil
}
