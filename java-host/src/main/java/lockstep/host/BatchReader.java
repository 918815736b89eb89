package lockstep.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.ByteUtils;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;

/** Reads a batch from the worker into Connect's own classes. docs/contributing/java-host.md has the format. */
final class BatchReader {
    private static final int MAX_KNOWN_SCHEMAS = 1000;

    private final ByteBuffer in;
    private final int itemsEnd;
    private final List<Schema> schemas = new ArrayList<>();
    private final Map<Object, ByteBuffer> notes = new IdentityHashMap<>();
    private int nextItem = 2 * Integer.BYTES;

    /** Takes the schemas of earlier batches, so that equal ones are the same object, which plugins' caches find soonest. */
    BatchReader(byte[] batch, Map<ByteBuffer, Schema> known) {
        in = ByteBuffer.wrap(batch);
        itemsEnd = in.getInt(Integer.BYTES);
        if (known.size() > MAX_KNOWN_SCHEMAS) {
            known.clear();
        }
        in.position(itemsEnd);
        while (in.hasRemaining()) {
            int length = readCount();
            int end = in.position() + length;
            schemas.add(known.computeIfAbsent(ByteBuffer.wrap(Arrays.copyOfRange(batch, in.position(), end)), bytes -> readSchema()));
            in.position(end);
        }
    }

    /**
     * Returns the bytes of each value that says more than its Java class can: a Double with further digits, or a Date with
     * nanoseconds. A plugin sees what it would in Connect, and if it passes that very object on, nothing is lost.
     */
    Map<Object, ByteBuffer> notes() {
        return notes;
    }

    /** Moves to the next item, however much of the last was read. */
    boolean nextItem() {
        if (nextItem >= itemsEnd) {
            return false;
        }
        in.position(nextItem);
        nextItem += Integer.BYTES + in.getInt();
        return true;
    }

    ConnectRecord<?> readRecord() {
        String topic = readString();
        int flags = in.get();
        Integer partition = (flags & Tags.HAS_PARTITION) == 0 ? null : Integer.valueOf((int) readLong());
        Long timestamp = (flags & Tags.HAS_TIMESTAMP) == 0 ? null : Long.valueOf(readLong());
        SchemaAndValue key = readData();
        SchemaAndValue value = readData();
        ConnectHeaders headers = new ConnectHeaders();
        for (int left = readCount(); left > 0; left--) {
            headers.add(readString(), readData());
        }
        if ((flags & Tags.HAS_ORIGIN) == 0) {
            return new SourceRecord(Map.of(), Map.of(), topic, partition, key.schema(), key.value(), value.schema(), value.value(), timestamp, headers);
        }
        String originalTopic = readString();
        int originalPartition = (int) readLong();
        long offset = readLong();
        return new SinkRecord(topic, partition == null ? originalPartition : partition, key.schema(), key.value(), value.schema(), value.value(),
            offset, timestamp, timestamp == null ? TimestampType.NO_TIMESTAMP_TYPE : TimestampType.CREATE_TIME, headers,
            originalTopic, originalPartition, offset);
    }

    SchemaAndValue readData() {
        int number = readCount();
        Schema schema = number == 0 ? null : schemas.get(number - 1);
        return new SchemaAndValue(schema, readValue(schema));
    }

    Headers readRawHeaders() {
        Headers headers = new RecordHeaders();
        for (int left = readCount(); left > 0; left--) {
            headers.add(readString(), readNullableBytes());
        }
        return headers;
    }

    private Schema readSchema() {
        int tag = in.get();
        if (tag == Tags.NULL) {
            return null;
        }
        Schema.Type type = Tags.TYPES.get(tag - 1);
        boolean optional = in.get() != 0;
        String name = emptyAsNull(readString());
        int number = (int) readLong();
        Integer version = number == 0 ? null : Integer.valueOf(number);
        String doc = emptyAsNull(readString());
        Map<String, String> given = new LinkedHashMap<>();
        for (int left = readCount(); left > 0; left--) {
            given.put(readString(), readString());
        }
        Map<String, String> parameters = given.isEmpty() ? null : given;
        List<Field> fields = type == Schema.Type.STRUCT ? new ArrayList<>() : null;
        for (int i = 0, count = readCount(); i < count; i++) {
            fields.add(new Field(readString(), i, readSchema()));
        }
        Schema keys = readSchema();
        Schema values = readSchema();
        Schema bare = new ConnectSchema(type, optional, null, name, version, doc, parameters, fields, keys, values);
        Object fallback = readValue(bare);
        return fallback == null ? bare : new ConnectSchema(type, optional, fallback, name, version, doc, parameters, fields, keys, values);
    }

    private static String emptyAsNull(String text) {
        return text.isEmpty() ? null : text;
    }

    private Object readValue(Schema schema) {
        int start = in.position();
        int tag = in.get();
        String logical = schema == null ? null : schema.name();
        return switch (tag) {
            case Tags.NULL -> null;
            case Tags.BOOLEAN -> Boolean.valueOf(in.get() != 0);
            case Tags.INT8 -> Byte.valueOf((byte) readLong());
            case Tags.INT16 -> Short.valueOf((short) readLong());
            case Tags.INT32 -> fromInt(schema, logical, (int) readLong());
            case Tags.INT64 -> Timestamp.LOGICAL_NAME.equals(logical) ? new java.util.Date(readLong()) : Long.valueOf(readLong());
            case Tags.FLOAT32 -> Float.valueOf((float) in.getDouble());
            case Tags.FLOAT64 -> Double.valueOf(in.getDouble());
            case Tags.STRING -> readString();
            case Tags.BYTES -> Decimal.LOGICAL_NAME.equals(logical) ? Decimal.toLogical(schema, readBytes(readCount())) : readBytes(readCount());
            case Tags.ARRAY -> readArray(schema == null ? null : schema.valueSchema());
            case Tags.MAP -> schema == null ? readMap(null, null) : readMap(schema.keySchema(), schema.valueSchema());
            case Tags.STRUCT -> readStruct(schema);
            default -> readNoted(tag, start, schema);
        };
    }

    private static Object fromInt(Schema schema, String logical, int number) {
        if (Date.LOGICAL_NAME.equals(logical)) {
            return Date.toLogical(schema, number);
        }
        return Time.LOGICAL_NAME.equals(logical) ? Time.toLogical(schema, number) : Integer.valueOf(number);
    }

    private Object readNoted(int tag, int start, Schema schema) {
        Object value;
        if (tag == Tags.DIGITS) {
            value = Double.valueOf(readString());
        } else if (tag == Tags.FINE) {
            readLong();
            value = readValue(schema);
        } else {
            readString();
            value = new java.util.Date(readLong());
        }
        // Small integers are shared objects, so they cannot stand for one value.
        if (value instanceof Double || value instanceof java.util.Date) {
            notes.put(value, in.slice(start, in.position() - start));
        }
        return value;
    }

    private List<Object> readArray(Schema elements) {
        int count = readCount();
        List<Object> list = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            list.add(readValue(elements));
        }
        return list;
    }

    private Map<Object, Object> readMap(Schema keys, Schema values) {
        int count = readCount();
        Map<Object, Object> map = new LinkedHashMap<>(2 * count);
        for (int i = 0; i < count; i++) {
            map.put(readValue(keys), readValue(values));
        }
        return map;
    }

    private Struct readStruct(Schema schema) {
        if (schema == null || readCount() != schema.fields().size()) {
            throw new DataException("a struct does not fit its schema");
        }
        Struct struct = new Struct(schema);
        for (Field field : schema.fields()) {
            Object value = readValue(field.schema());
            if (value != null) {
                struct.put(field, value);
            }
        }
        return struct;
    }

    String readString() {
        int length = readCount();
        String text = new String(in.array(), in.position(), length, UTF_8);
        in.position(in.position() + length);
        return text;
    }

    byte[] readNullableBytes() {
        int lengthPlusOne = readCount();
        return lengthPlusOne == 0 ? null : readBytes(lengthPlusOne - 1);
    }

    private byte[] readBytes(int length) {
        byte[] bytes = new byte[length];
        in.get(bytes);
        return bytes;
    }

    private int readCount() {
        return ByteUtils.readUnsignedVarint(in);
    }

    private long readLong() {
        return ByteUtils.readVarlong(in);
    }
}
