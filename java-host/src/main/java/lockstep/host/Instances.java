package lockstep.host;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** The transforms, predicates, converters and config providers that serve the worker's own connectors. */
final class Instances {
    /** The first byte of each item of a reply. */
    static final int NO = 0;
    static final int YES = 1;
    static final int FAILED = 2;
    static final int RETRIABLE = 3;

    /** A plugin and its config. The role is a converter's: key, value or header. */
    record Spec(int id, String name, String version, String role, Map<String, String> props) {}

    /** What a config provider is asked for. */
    record Lookup(int id, String path, Set<String> keys) {}

    /** Its answer. The lifetime is null if the values have none. */
    record Provided(Map<String, String> values, Long ttlMs) {}

    private record Instance(Object plugin, boolean forHeaders, Map<ByteBuffer, Schema> schemas) {}

    private interface Step {
        void run(Instance instance, BatchReader in, BatchWriter out);
    }

    private final PluginPath plugins;
    private final Map<Integer, Instance> instances = new ConcurrentHashMap<>();

    Instances(PluginPath plugins) {
        this.plugins = plugins;
    }

    void serve(Link link) {
        link.on("create", Spec.class, this::create);
        link.on("close", Integer.class, id -> {
            Object plugin = instances.remove(id).plugin();
            return PluginPath.within(loaderOf(plugin), () -> {
                Utils.maybeCloseQuietly(plugin, plugin.getClass().getName());
                return null;
            });
        });
        link.on("provide", Lookup.class, lookup -> {
            ConfigProvider provider = (ConfigProvider) instances.get(lookup.id()).plugin();
            ConfigData found = PluginPath.within(loaderOf(provider), () -> provider.get(lookup.path(), lookup.keys()));
            return found == null ? new Provided(Map.of(), null) : new Provided(found.data(), found.ttl());
        });
        link.onBytes("apply", batch -> run(batch, Instances::apply));
        link.onBytes("test", batch -> run(batch, Instances::test));
        link.onBytes("decode", batch -> run(batch, Instances::decode));
        link.onBytes("encode", batch -> run(batch, Instances::encode));
    }

    private ClassLoader loaderOf(Object plugin) {
        ClassLoader own = plugin.getClass().getClassLoader();
        return own == Instances.class.getClassLoader() ? plugins.delegatingLoader() : own;
    }

    private Void create(Spec spec) throws Exception {
        Object plugin = plugins.instantiate(spec.name(), spec.version());
        boolean forHeaders = "header".equals(spec.role());
        return PluginPath.within(loaderOf(plugin), () -> {
            Map<String, String> props = new HashMap<>(spec.props());
            if (plugin instanceof Converter converter && !forHeaders) {
                props.remove("converter.type");
                converter.configure(props, "key".equals(spec.role()));
            } else {
                ((Configurable) plugin).configure(props);
            }
            instances.put(spec.id(), new Instance(plugin, forHeaders, new HashMap<>()));
            return null;
        });
    }

    /** As in Connect, an exception costs one record. An error is no record's fault, and fails the call. */
    private ByteBuffer run(byte[] batch, Step step) throws Exception {
        Instance instance = instances.get(ByteBuffer.wrap(batch).getInt());
        return PluginPath.within(loaderOf(instance.plugin()), () -> {
            // A call that the worker has given up on may still be running.
            synchronized (instance) {
                BatchReader in = new BatchReader(batch, instance.schemas());
                BatchWriter out = new BatchWriter(batch.length, in.notes());
                while (in.nextItem()) {
                    out.beginItem();
                    try {
                        step.run(instance, in, out);
                    } catch (Exception e) {
                        if (Failure.blamesTheHost(e)) {
                            throw e;
                        }
                        out.clearItem();
                        out.writeByte(e instanceof RetriableException ? RETRIABLE : FAILED);
                        out.writeString(Failure.summary(e));
                    }
                    out.endItem();
                }
                return out.finish();
            }
        });
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    private static void apply(Instance instance, BatchReader in, BatchWriter out) {
        ConnectRecord<?> result = ((Transformation) instance.plugin()).apply(in.readRecord());
        out.writeByte(result == null ? NO : YES);
        if (result != null) {
            out.writeRecord(result);
        }
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    private static void test(Instance instance, BatchReader in, BatchWriter out) {
        out.writeByte(((Predicate) instance.plugin()).test(in.readRecord()) ? YES : NO);
    }

    private static void decode(Instance instance, BatchReader in, BatchWriter out) {
        String topic = in.readString();
        String headerKey = in.readString();
        Headers headers = in.readRawHeaders();
        byte[] raw = in.readNullableBytes();
        SchemaAndValue data = instance.forHeaders()
            ? ((HeaderConverter) instance.plugin()).toConnectHeader(topic, headerKey, raw)
            : ((Converter) instance.plugin()).toConnectData(topic, headers, raw);
        out.writeByte(YES);
        out.writeData(data == null ? null : data.schema(), data == null ? null : data.value());
    }

    private static void encode(Instance instance, BatchReader in, BatchWriter out) {
        String topic = in.readString();
        String headerKey = in.readString();
        Headers headers = in.readRawHeaders();
        SchemaAndValue data = in.readData();
        byte[] raw = instance.forHeaders()
            ? ((HeaderConverter) instance.plugin()).fromConnectHeader(topic, headerKey, data.schema(), data.value())
            : ((Converter) instance.plugin()).fromConnectData(topic, headers, data.schema(), data.value());
        out.writeByte(YES);
        out.writeRawHeaders(headers);
        out.writeNullableBytes(raw);
    }
}
