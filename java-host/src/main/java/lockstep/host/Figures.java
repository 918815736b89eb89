package lockstep.host;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.utils.Sanitizer;
import org.apache.kafka.connect.runtime.TopicStatus;
import org.apache.kafka.connect.storage.StatusBackingStore;
import org.apache.kafka.connect.util.ConnectorTaskId;

/** A task's metrics under Connect's names, the lag of its consumer, and the topics that were used since the last call. */
record Figures(Map<String, Double> metrics, List<Lag> lags, List<String> topics) {
    static final Figures NONE = new Figures(Map.of(), List.of(), List.of());

    private static final Map<String, List<String>> WANTED = Map.of(
        "connector-task-metrics", List.of("offset-commit-avg-time-ms"),
        "sink-task-metrics", List.of(
            "sink-record-read-total", "sink-record-send-total", "sink-record-active-count", "offset-commit-completion-total", "put-batch-avg-time-ms"),
        "source-task-metrics", List.of("source-record-poll-total", "source-record-write-total", "source-record-active-count", "poll-batch-avg-time-ms"),
        "task-error-metrics", List.of("total-record-errors", "total-records-skipped", "total-retries", "total-errors-logged",
            "deadletterqueue-produce-requests", "deadletterqueue-produce-failures"));

    /** The records of a partition that the consumer has not read. */
    record Lag(String topic, int partition, long records) {}

    static Figures of(Engine.Parts parts, ConnectorTaskId id, Map<String, String> props) throws JMException {
        Map<String, String> tags = Map.of("connector", id.connector(), "task", Integer.toString(id.task()));
        Map<String, Double> metrics = new HashMap<>();
        WANTED.forEach((group, names) -> names.forEach(name -> {
            KafkaMetric metric = parts.tasks().metrics().metrics().metric(new MetricName(name, group, "", tags));
            if (metric != null && metric.metricValue() instanceof Number number && Double.isFinite(number.doubleValue())) {
                metrics.put(name, number.doubleValue());
            }
        }));
        String client = props.getOrDefault("consumer.override.client.id",
            parts.tasks().config().originalsStrings().getOrDefault("consumer.client.id", "connector-consumer-" + id));
        List<Lag> lags = metrics.containsKey("sink-record-read-total") ? lagsOf(client) : List.of();
        return new Figures(metrics, lags, takeTopics(parts.herder().statusBackingStore(), id.connector()));
    }

    /** Connect does not show its consumer, but that registers its metrics. */
    private static List<Lag> lagsOf(String client) throws JMException {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        String pattern = "kafka.consumer:type=consumer-fetch-manager-metrics,client-id=" + Sanitizer.jmxSanitize(client) + ",topic=*,partition=*";
        List<Lag> lags = new ArrayList<>();
        for (ObjectName name : server.queryNames(new ObjectName(pattern), null)) {
            for (var attribute : server.getAttributes(name, new String[] {"records-lag"}).asList()) {
                if (attribute.getValue() instanceof Number lag) {
                    lags.add(new Lag(name.getKeyProperty("topic"), Integer.parseInt(name.getKeyProperty("partition")), lag.longValue()));
                }
            }
        }
        // A topic with dots in its name is listed a second time with underscores.
        List<String> twins = lags.stream().map(Lag::topic).filter(topic -> topic.contains(".")).map(topic -> topic.replace('.', '_')).toList();
        lags.removeIf(lag -> twins.contains(lag.topic()));
        return lags;
    }

    /** They are forgotten here, so that they are told again after a user has reset the worker's list. */
    private static List<String> takeTopics(StatusBackingStore store, String connector) {
        synchronized (store) {
            List<String> topics = store.getAllTopics(connector).stream().map(TopicStatus::topic).toList();
            topics.forEach(topic -> store.deleteTopic(connector, topic));
            return topics;
        }
    }
}
