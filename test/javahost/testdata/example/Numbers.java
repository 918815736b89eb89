package example;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.TimerTask;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.slf4j.LoggerFactory;

/** Has a task for each file in a folder, which counts up to the number in that file. It is careless with its password. */
public class Numbers extends SourceConnector {
    private Map<String, String> config;
    private Timer watcher;

    static String ownVersion() {
        try (var file = Numbers.class.getResourceAsStream("/version.txt")) {
            return new String(file.readAllBytes());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override public String version() { return ownVersion(); }
    @Override public Class<Task> taskClass() { return Task.class; }
    @Override public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> config) { return ExactlyOnceSupport.SUPPORTED; }
    @Override public void stop() { watcher.cancel(); }

    @Override public ConfigDef config() {
        return new ConfigDef()
            .define("folder", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "")
            .define("topic", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "")
            .define("door.code", ConfigDef.Type.PASSWORD, "", ConfigDef.Importance.LOW, "");
    }

    private List<String> files() { return List.of(Path.of(config.get("folder")).toFile().list()).stream().sorted().toList(); }

    @Override public void start(Map<String, String> config) {
        this.config = config;
        LoggerFactory.getLogger(Numbers.class).info("logging {}", config.get("door.code"));
        System.out.println("printing " + config.get("door.code"));
        watcher = new Timer();
        watcher.schedule(new TimerTask() {
            private List<String> known = files();

            @Override public void run() {
                LoggerFactory.getLogger(Numbers.class).debug("looking for files");
                if (!known.equals(known = files())) {
                    context().requestTaskReconfiguration();
                }
            }
        }, 100, 100);
    }

    @Override public List<Map<String, String>> taskConfigs(int most) {
        return files().stream().map(file -> {
            Map<String, String> own = new HashMap<>(config);
            own.put("file", file);
            return own;
        }).toList();
    }

    public static class Task extends SourceTask {
        private Map<String, String> config;
        private Map<String, String> partition;
        private long sent;

        @Override public String version() { return ownVersion(); }
        @Override public void stop() {}

        @Override public void start(Map<String, String> config) {
            this.config = config;
            partition = Map.of("file", config.get("file"));
            Map<String, Object> offset = context.offsetStorageReader().offset(partition);
            sent = offset == null ? 0 : (Long) offset.get("sent");
        }

        @Override public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(50);
            String text;
            try {
                text = Files.readString(Path.of(config.get("folder"), config.get("file")));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            if (text.equals("fail")) {
                throw new ConnectException("the door refused " + config.get("door.code"));
            }
            List<SourceRecord> records = new ArrayList<>();
            while (!text.isEmpty() && sent < Long.parseLong(text) && records.size() < 20) {
                sent++;
                records.add(new SourceRecord(partition, Map.of("sent", sent), config.get("topic"), Schema.STRING_SCHEMA, config.get("file") + sent));
            }
            return records;
        }
    }
}
