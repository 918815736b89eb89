package example;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.transforms.Transformation;

/** Puts a text into capitals and adds a suffix, unless the text asks for trouble. */
public class Shout<R extends ConnectRecord<R>> implements Transformation<R> {
    private String suffix;

    @Override public ConfigDef config() { return new ConfigDef().define("suffix", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, ""); }
    @Override public void configure(Map<String, ?> config) { suffix = (String) config.get("suffix"); }
    @Override public void close() {}

    @Override public R apply(R record) {
        String text = (String) record.value();
        // The rest of such a text is a folder that is there the second time.
        if (text.startsWith("hoard ") && new File(text.substring(6)).mkdir()) {
            for (List<byte[]> hoard = new ArrayList<>(); ; ) {
                hoard.add(new byte[1 << 20]);
            }
        }
        return switch (text) {
            case "drop" -> null;
            case "throw" -> throw new DataException("asked to throw");
            case "unlinked" -> throw new NoClassDefFoundError("example/Missing");
            case "starved" -> throw new DataException("no buffer", new OutOfMemoryError("Direct buffer memory"));
            default -> record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
                record.valueSchema(), text.toUpperCase() + suffix, record.timestamp());
        };
    }
}
