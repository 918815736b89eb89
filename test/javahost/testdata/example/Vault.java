package example;

import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** Has every key, whose value is its parameter "stem" and the key. Under a path, it mints a new value at each call, which under "leased" lasts three seconds. */
public class Vault implements ConfigProvider {
    private String stem;

    @Override public void configure(Map<String, ?> config) { stem = (String) config.get("stem"); }
    @Override public ConfigData get(String path) { return get(path, Set.of()); }
    @Override public void close() {}

    @Override public ConfigData get(String path, Set<String> keys) {
        String serial = path.isEmpty() ? "" : "-" + System.nanoTime();
        return new ConfigData(keys.stream().collect(Collectors.toMap(k -> k, k -> stem + k + serial)), path.equals("leased") ? Long.valueOf(3000) : null);
    }
}
