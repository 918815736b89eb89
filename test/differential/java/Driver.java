import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.math.BigDecimal;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Runs a file of scenarios through Java's plugins and writes their traces. The Go types of the same names say what the fields mean. */
public class Driver {
    record Plugin(@JsonProperty("class") String className, Map<String, String> config) {}
    record Step(Plugin transform, Plugin predicate, boolean negate) {}
    record Header(String key, byte[] value) {}
    record Input(String topic, int partition, long offset, Long timestamp, byte[] key, byte[] value, List<Header> headers) {}
    record Scenario(Plugin key, Plugin value, Plugin header, List<Step> steps, Plugin encoder, List<Input> inputs, boolean source) {}
    record State(String text, String cause) {}

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var traces = new ArrayList<List<List<State>>>();
        for (var scenario : json.readValue(new File(args[0]), Scenario[].class)) {
            traces.add(run(scenario));
        }
        json.writeValue(new File(args[1]), traces);
    }

    static List<List<State>> run(Scenario scenario) throws ReflectiveOperationException {
        Pipeline<?> pipeline;
        try {
            pipeline = new Pipeline<>(scenario);
        } catch (RuntimeException e) {
            return scenario.inputs().stream().map(input -> List.of(new State("refused", e.toString()))).toList();
        }
        return scenario.inputs().stream().map(pipeline::trace).toList();
    }

    record Stage<R extends ConnectRecord<R>>(Transformation<R> transform, Predicate<R> predicate, boolean negate) {}

    static class Pipeline<R extends ConnectRecord<R>> {
        final Converter key, value;
        final HeaderConverter header, encoder;
        final List<Stage<R>> stages = new ArrayList<>();
        final boolean source;

        Pipeline(Scenario scenario) throws ReflectiveOperationException {
            source = scenario.source();
            key = create(scenario.key());
            key.configure(scenario.key().config(), true);
            value = create(scenario.value());
            value.configure(scenario.value().config(), false);
            header = headerConverter(scenario.header());
            encoder = scenario.encoder() == null ? null : headerConverter(scenario.encoder());
            for (var step : scenario.steps()) {
                Transformation<R> transform = create(step.transform());
                transform.configure(step.transform().config());
                Predicate<R> predicate = step.predicate() == null ? null : create(step.predicate());
                if (predicate != null) {
                    predicate.configure(step.predicate().config());
                }
                stages.add(new Stage<>(transform, predicate, step.negate()));
            }
        }

        List<State> trace(Input input) {
            var states = new ArrayList<State>();
            try {
                var record = decode(input);
                states.add(new State(describe(record), ""));
                for (var stage : stages) {
                    if (stage.predicate() == null || stage.predicate().test(record) != stage.negate()) {
                        record = stage.transform().apply(record);
                    }
                    states.add(new State(record == null ? "dropped" : describe(record), ""));
                    if (record == null) {
                        return states;
                    }
                }
                if (encoder != null) {
                    // Each converter writes a header as it does a value, and one writes nothing else.
                    byte[] bytes = encoder.fromConnectHeader(record.topic(), "h", record.valueSchema(), record.value());
                    states.add(new State(bytes == null ? "null" : HexFormat.of().formatHex(bytes), ""));
                }
            } catch (RuntimeException e) {
                states.add(new State("failed", e.toString()));
            }
            return states;
        }

        @SuppressWarnings("unchecked")
        R decode(Input input) {
            SchemaAndValue k = key.toConnectData(input.topic(), input.key()), v = value.toConnectData(input.topic(), input.value());
            var headers = new ConnectHeaders();
            for (var h : input.headers()) {
                headers.add(h.key(), header.toConnectHeader(input.topic(), h.key(), h.value()));
            }
            if (source) {
                return (R) new SourceRecord(null, null, input.topic(), input.partition(), k.schema(), k.value(), v.schema(), v.value(), input.timestamp(), headers);
            }
            return (R) new SinkRecord(input.topic(), input.partition(), k.schema(), k.value(), v.schema(), v.value(),
                    input.offset(), input.timestamp(), TimestampType.CREATE_TIME, headers);
        }
    }

    @SuppressWarnings("unchecked")
    static <T> T create(Plugin plugin) throws ReflectiveOperationException {
        var loader = plugin.className().endsWith(".UnwrapFromEnvelope") ? OldDebezium.LOADER : Driver.class.getClassLoader();
        return (T) Class.forName(plugin.className(), true, loader).getConstructor().newInstance();
    }

    /** Takes Debezium's classes from the release in the property old.debezium, and all others from the class path. */
    static class OldDebezium extends URLClassLoader {
        static final ClassLoader LOADER = new OldDebezium();

        OldDebezium() {
            super(new URL[0], ClassLoader.getSystemClassLoader());
            try {
                addURL(new File(System.getProperty("old.debezium")).toURI().toURL());
            } catch (MalformedURLException e) {
                throw new AssertionError(e);
            }
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("io.debezium.")) {
                return super.loadClass(name, resolve);
            }
            var loaded = findLoadedClass(name);
            return loaded == null ? findClass(name) : loaded;
        }
    }

    static HeaderConverter headerConverter(Plugin plugin) throws ReflectiveOperationException {
        HeaderConverter converter = create(plugin);
        var config = new HashMap<>(plugin.config());
        config.put("converter.type", "header");
        converter.configure(config);
        return converter;
    }

    static String describe(ConnectRecord<?> record) {
        var text = new StringBuilder("topic " + record.topic() + " " + record.kafkaPartition() + " " + record.timestamp());
        text.append("\nkey ").append(describe(record.keySchema(), record.key()));
        text.append("\nvalue ").append(describe(record.valueSchema(), record.value()));
        for (var h : record.headers()) {
            text.append("\nheader ").append(h.key()).append(" ").append(describe(h.schema(), h.value()));
        }
        return text.toString();
    }

    static String describe(Schema schema, Object value) {
        return schema(schema) + " = " + value(schema, value);
    }

    static String schema(Schema s) {
        if (s == null) {
            return "schemaless";
        }
        var text = new StringBuilder(s.type() + (s.isOptional() ? "?" : ""));
        text.append(s.name() == null ? "" : " name:" + s.name());
        text.append(s.version() == null ? "" : " version:" + s.version());
        text.append(s.doc() == null ? "" : " doc:" + s.doc());
        new TreeMap<>(s.parameters() == null ? Map.<String, String>of() : s.parameters()).forEach((k, v) -> text.append(" " + k + ":" + v));
        text.append(s.defaultValue() == null ? "" : " default:" + value(s, s.defaultValue()));
        return text + switch (s.type()) {
            case ARRAY -> "<" + schema(s.valueSchema()) + ">";
            case MAP -> "<" + schema(s.keySchema()) + ", " + schema(s.valueSchema()) + ">";
            case STRUCT -> s.fields().stream().map(f -> f.name() + " " + schema(f.schema())).collect(Collectors.joining(", ", "{", "}"));
            default -> "";
        };
    }

    /** Logical types take their physical form. A value that has none, or does not fit its schema, starts with "!". */
    static String value(Schema s, Object value) {
        String name = s == null || s.name() == null ? "" : s.name();
        boolean logical = List.of(Date.LOGICAL_NAME, Time.LOGICAL_NAME, Timestamp.LOGICAL_NAME, Decimal.LOGICAL_NAME).contains(name);
        return switch (value) {
            case null -> "null";
            case java.util.Date d when name.equals(Date.LOGICAL_NAME) -> value(null, Date.fromLogical(s, d));
            case java.util.Date d when name.equals(Time.LOGICAL_NAME) -> value(null, Time.fromLogical(s, d));
            case java.util.Date d -> (logical ? "" : "!") + value(null, d.getTime());
            case BigDecimal d when logical && s.parameters().get("scale").equals("" + d.scale()) -> value(null, Decimal.fromLogical(s, d));
            case BigDecimal d -> "!" + d;
            case Object o when logical -> "!" + value(null, o);
            case Boolean b -> b.toString();
            case Byte n -> "INT8 " + n;
            case Short n -> "INT16 " + n;
            case Integer n -> "INT32 " + n;
            case Long n -> "INT64 " + n;
            case Float f -> "FLOAT32 " + (f.isNaN() ? "NaN" : Integer.toHexString(Float.floatToIntBits(f)));
            case Double f -> "FLOAT64 " + (f.isNaN() ? "NaN" : Long.toHexString(Double.doubleToLongBits(f)));
            case String text -> '"' + text + '"';
            case byte[] bytes -> "BYTES " + HexFormat.of().formatHex(bytes);
            case ByteBuffer bytes -> value(null, bytes.array());
            case List<?> list -> list.stream().map(e -> value(s == null ? null : s.valueSchema(), e)).collect(Collectors.joining(", ", "[", "]"));
            case Map<?, ?> map -> map.entrySet().stream()
                    .map(e -> value(s == null ? null : s.keySchema(), e.getKey()) + ": " + value(s == null ? null : s.valueSchema(), e.getValue()))
                    .sorted().collect(Collectors.joining(", ", "{", "}"));
            case Struct struct -> struct.schema().fields().stream()
                    .map(f -> value(f.schema(), struct.getWithoutDefault(f.name()))).collect(Collectors.joining(", ", "(", ")"));
            default -> "!" + value.getClass();
        };
    }
}
