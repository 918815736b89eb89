package example;

import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** Has every key, whose value is its parameter "stem" and the key. */
public class Vault implements ConfigProvider {
    private String stem;

    @Override public void configure(Map<String, ?> config) { stem = (String) config.get("stem"); }
    @Override public ConfigData get(String path) { return get(path, Set.of()); }
    @Override public ConfigData get(String path, Set<String> keys) { return new ConfigData(keys.stream().collect(Collectors.toMap(k -> k, k -> stem + k))); }
    @Override public void close() {}
}
