package io.aiven.kafka.connect.opensearch;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkConnector;

/** Stands in for Aiven's connector, which is not on Maven. Like that, it writes under the key, with the offset as the version. */
public class OpenSearchSinkConnector extends SinkConnector {
    private Map<String, String> config;

    @Override public String version() { return "0"; }
    @Override public void start(Map<String, String> config) { this.config = config; }
    @Override public Class<OpenSearchSinkTask> taskClass() { return OpenSearchSinkTask.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, config); }
    @Override public void stop() {}

    @Override public ConfigDef config() {
        return new ConfigDef()
            .define("connection.url", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "")
            .define("behavior.on.null.values", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "");
    }
}
