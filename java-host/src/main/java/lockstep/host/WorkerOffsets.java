package lockstep.host;

import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.runtime.WorkerConfig;
import org.apache.kafka.connect.storage.OffsetBackingStore;
import org.apache.kafka.connect.storage.OffsetUtils;
import org.apache.kafka.connect.util.Callback;

/** The worker's own store of sources' offsets, be that a topic or a file. */
final class WorkerOffsets implements OffsetBackingStore {
    /** A record of the offsets topic. */
    record Entry(byte[] key, byte[] value) {}

    private final Link link;
    private final JsonConverter keys = new JsonConverter();

    WorkerOffsets(Link link) {
        this.link = link;
        keys.configure(Map.of("schemas.enable", "false"), true);
    }

    @Override
    public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> wanted) {
        List<Entry> request = wanted.stream().map(key -> new Entry(Utils.toNullableArray(key), null)).toList();
        return link.call("getOffsets", request, Entry[].class).thenApply(entries -> {
            Map<ByteBuffer, ByteBuffer> found = new HashMap<>();
            for (Entry entry : entries) {
                found.put(Utils.wrapNullable(entry.key()), Utils.wrapNullable(entry.value()));
            }
            return found;
        });
    }

    @Override
    public Future<Void> set(Map<ByteBuffer, ByteBuffer> values, Callback<Void> callback) {
        List<Entry> request = values.entrySet().stream()
            .map(entry -> new Entry(Utils.toNullableArray(entry.getKey()), Utils.toNullableArray(entry.getValue()))).toList();
        return link.call("putOffsets", request, Void.class).whenComplete((none, error) -> {
            if (callback != null) {
                callback.onCompletion(error, null);
            }
        });
    }

    @Override
    public Set<Map<String, Object>> connectorPartitions(String connector) {
        Map<String, Set<Map<String, Object>>> partitions = new HashMap<>();
        for (Entry entry : link.call("listOffsets", connector, Entry[].class).join()) {
            OffsetUtils.processPartitionKey(entry.key(), entry.value(), keys, partitions);
        }
        return partitions.getOrDefault(connector, new HashSet<>());
    }

    @Override
    public void configure(WorkerConfig config) {}

    @Override
    public void start() {}

    @Override
    public void stop() {}
}
