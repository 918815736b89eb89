package example;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Appends each value to a file. When its task stops, it makes a second file. */
public class Lines extends SinkConnector {
    private Map<String, String> config;

    @Override public String version() { return Numbers.ownVersion(); }
    @Override public ConfigDef config() { return new ConfigDef().define("file", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, ""); }
    @Override public void start(Map<String, String> config) { this.config = config; }
    @Override public Class<Task> taskClass() { return Task.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, config); }
    @Override public void stop() {}

    public static class Task extends SinkTask {
        private String file;

        @Override public String version() { return Numbers.ownVersion(); }
        @Override public void start(Map<String, String> config) { file = config.get("file"); }
        @Override public void put(Collection<SinkRecord> records) { append(file, records.stream().map(r -> String.valueOf(r.value())).toList()); }
        @Override public void stop() { append(file + ".stops", List.of("stopped")); }

        private static void append(String file, List<String> lines) {
            try {
                Files.write(Path.of(file), lines, CREATE, APPEND);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
