package example;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Holds for the text "quiet". */
public class IsQuiet<R extends ConnectRecord<R>> implements Predicate<R> {
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void configure(Map<String, ?> config) {}
    @Override public boolean test(R record) { return "quiet".equals(record.value()); }
    @Override public void close() {}
}
