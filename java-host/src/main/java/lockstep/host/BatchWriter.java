package lockstep.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.utils.ByteUtils;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.header.Header;

/** Writes a batch for the worker. It refuses a value that does not fit its schema, since the worker's plugins rely on that. */
final class BatchWriter {
    /** Also ends a value or a schema that contains itself. */
    private static final int MAX_DEPTH = 500;
    private static final int MAX_VARINT_BYTES = 10;

    private final Map<Object, ByteBuffer> notes;
    private final Map<Schema, Integer> numbers = new IdentityHashMap<>();
    private final Map<ByteBuffer, Integer> table = new LinkedHashMap<>();
    private ByteBuffer out;
    private int itemStart;

    /** Takes the size to start with, and the notes of {@link BatchReader}. */
    BatchWriter(int capacity, Map<Object, ByteBuffer> notes) {
        this.notes = notes;
        out = ByteBuffer.allocate(capacity + capacity / 4 + 2 * Integer.BYTES).position(2 * Integer.BYTES);
    }

    void beginItem() {
        itemStart = out.position();
        room(Integer.BYTES).putInt(0);
    }

    void clearItem() {
        out.position(itemStart + Integer.BYTES);
    }

    void endItem() {
        out.putInt(itemStart, out.position() - itemStart - Integer.BYTES);
    }

    ByteBuffer finish() {
        out.putInt(Integer.BYTES, out.position());
        table.keySet().forEach(schema -> writeBytes(Utils.toArray(schema)));
        return out.flip();
    }

    void writeRecord(ConnectRecord<?> record) {
        if (record.topic() == null) {
            throw new DataException("the record has no topic");
        }
        writeString(record.topic());
        writeByte((record.kafkaPartition() == null ? 0 : Tags.HAS_PARTITION) | (record.timestamp() == null ? 0 : Tags.HAS_TIMESTAMP));
        if (record.kafkaPartition() != null) {
            writeLong(record.kafkaPartition());
        }
        if (record.timestamp() != null) {
            writeLong(record.timestamp());
        }
        writeData(record.keySchema(), record.key());
        writeData(record.valueSchema(), record.value());
        writeCount(record.headers().size());
        for (Header header : record.headers()) {
            writeString(header.key());
            writeData(header.schema(), header.value());
        }
    }

    /** A struct goes by its own schema, as it does for any Java plugin that reads it. */
    void writeData(Schema given, Object value) {
        Schema schema = value instanceof Struct struct && (given == null || given.type() == Schema.Type.STRUCT) ? struct.schema() : given;
        writeCount(schema == null ? 0 : numberOf(schema));
        writeValue(schema, value, 0);
    }

    void writeRawHeaders(Headers headers) {
        var all = headers.toArray();
        writeCount(all.length);
        for (var header : all) {
            writeString(header.key());
            writeNullableBytes(header.value());
        }
    }

    private int numberOf(Schema schema) {
        Integer number = numbers.get(schema);
        if (number == null) {
            int start = out.position();
            writeSchema(schema, 0);
            byte[] bytes = new byte[out.position() - start];
            out.get(start, bytes).position(start);
            number = table.computeIfAbsent(ByteBuffer.wrap(bytes), key -> table.size() + 1);
            numbers.put(schema, number);
        }
        return number;
    }

    private void writeSchema(Schema schema, int depth) {
        if (schema == null) {
            writeByte(Tags.NULL);
            return;
        }
        checkDepth(depth);
        Schema.Type type = schema.type();
        writeByte(Tags.TYPES.indexOf(type) + 1);
        writeByte(schema.isOptional() ? 1 : 0);
        writeString(Objects.requireNonNullElse(schema.name(), ""));
        writeLong(Objects.requireNonNullElse(schema.version(), 0));
        writeString(Objects.requireNonNullElse(schema.doc(), ""));
        Map<String, String> parameters = Objects.requireNonNullElse(schema.parameters(), Map.of());
        writeCount(parameters.size());
        parameters.forEach((name, value) -> {
            writeString(name);
            writeString(Objects.requireNonNullElse(value, ""));
        });
        List<Field> fields = type == Schema.Type.STRUCT ? schema.fields() : List.of();
        writeCount(fields.size());
        for (Field field : fields) {
            writeString(field.name());
            writeSchema(field.schema(), depth + 1);
        }
        writeSchema(type == Schema.Type.MAP ? schema.keySchema() : null, depth + 1);
        writeSchema(type == Schema.Type.MAP || type == Schema.Type.ARRAY ? schema.valueSchema() : null, depth + 1);
        writeValue(schema, schema.defaultValue(), depth + 1);
    }

    private static void checkDepth(int depth) {
        if (depth > MAX_DEPTH) {
            throw new DataException("a value or a schema contains itself, or has more than " + MAX_DEPTH + " levels");
        }
    }

    private void writeValue(Schema schema, Object value, int depth) {
        if (value == null) {
            writeByte(Tags.NULL);
        } else if (value instanceof String text) {
            writeTag(schema, Tags.STRING, value).writeString(text);
        } else if (value instanceof Number number) {
            writeNumber(schema, number);
        } else if (value instanceof Boolean truth) {
            writeTag(schema, Tags.BOOLEAN, value).writeByte(truth ? 1 : 0);
        } else if (value instanceof byte[] bytes) {
            writeTag(schema, Tags.BYTES, value).writeBytes(bytes);
        } else if (value instanceof ByteBuffer bytes) {
            writeTag(schema, Tags.BYTES, value).writeBytes(Utils.toArray(bytes));
        } else if (value instanceof java.util.Date date) {
            writeDate(schema, date);
        } else {
            checkDepth(depth);
            writeContainer(schema, value, depth + 1);
        }
    }

    private void writeNumber(Schema schema, Number number) {
        if (number instanceof Long) {
            writeTag(schema, Tags.INT64, number).writeLong(number.longValue());
        } else if (number instanceof Integer) {
            writeTag(schema, Tags.INT32, number).writeLong(number.longValue());
        } else if (number instanceof Short) {
            writeTag(schema, Tags.INT16, number).writeLong(number.longValue());
        } else if (number instanceof Byte) {
            writeTag(schema, Tags.INT8, number).writeLong(number.longValue());
        } else if (number instanceof Float) {
            writeTag(schema, Tags.FLOAT32, number).room(Double.BYTES).putDouble(number.doubleValue());
        } else if (number instanceof Double) {
            if (schema == null && !notes.isEmpty() && notes.containsKey(number)) {
                copy(notes.get(number));
            } else {
                writeTag(schema, Tags.FLOAT64, number).room(Double.BYTES).putDouble(number.doubleValue());
            }
        } else if (schema == null && (number instanceof BigDecimal || number instanceof BigInteger)) {
            writeTag(null, Tags.DIGITS, number).writeString(number.toString());
        } else if (number instanceof BigDecimal decimal && Decimal.LOGICAL_NAME.equals(schema.name())) {
            writeTag(schema, Tags.BYTES, number).writeBytes(Decimal.fromLogical(schema, decimal));
        } else {
            throw misfit(schema, number);
        }
    }

    private void writeDate(Schema schema, java.util.Date date) {
        ByteBuffer note = notes.isEmpty() ? null : notes.get(date);
        String logical = schema == null ? null : schema.name();
        if (note != null && note.get(0) == Tags.FINE && !Date.LOGICAL_NAME.equals(logical)) {
            writeByte(Tags.FINE);
            writeLong(ByteUtils.readVarlong(note.duplicate().position(1)));
        }
        if (schema == null) {
            ByteBuffer name = note != null && note.get(0) == Tags.MILLIS ? note.duplicate().position(1) : null;
            writeByte(Tags.MILLIS);
            writeString(name == null ? Timestamp.LOGICAL_NAME : Utils.utf8(name, ByteUtils.readUnsignedVarint(name)));
            writeLong(date.getTime());
        } else if (Timestamp.LOGICAL_NAME.equals(logical)) {
            writeTag(schema, Tags.INT64, date).writeLong(date.getTime());
        } else if (Date.LOGICAL_NAME.equals(logical)) {
            writeTag(schema, Tags.INT32, date).writeLong(Date.fromLogical(schema, date));
        } else if (Time.LOGICAL_NAME.equals(logical)) {
            writeTag(schema, Tags.INT32, date).writeLong(Time.fromLogical(schema, date));
        } else {
            throw misfit(schema, date);
        }
    }

    private void writeContainer(Schema schema, Object value, int depth) {
        if (value instanceof Struct struct) {
            writeStruct(schema, struct, depth);
        } else if (value instanceof Map<?, ?> map) {
            writeTag(schema, Tags.MAP, value).writeCount(map.size());
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                writeValue(schema == null ? null : schema.keySchema(), entry.getKey(), depth);
                writeValue(schema == null ? null : schema.valueSchema(), entry.getValue(), depth);
            }
        } else if (value instanceof Collection<?> elements) {
            writeTag(schema, Tags.ARRAY, value).writeCount(elements.size());
            for (Object element : elements) {
                writeValue(schema == null ? null : schema.valueSchema(), element, depth);
            }
        } else {
            throw misfit(schema, value);
        }
    }

    /** Within a value that has no schema, a struct becomes a map. */
    private void writeStruct(Schema schema, Struct struct, int depth) {
        List<Field> own = struct.schema().fields();
        writeTag(schema, schema == null ? Tags.MAP : Tags.STRUCT, struct).writeCount(own.size());
        List<Field> fields = schema == null ? own : schema.fields();
        if (fields.size() != own.size()) {
            throw misfit(schema, struct);
        }
        boolean sameFields = schema == null || schema == struct.schema();
        for (Field field : fields) {
            Object member = sameFields && field.schema().defaultValue() == null ? struct.get(field) : struct.getWithoutDefault(field.name());
            if (schema == null) {
                writeValue(null, field.name(), depth);
            }
            writeValue(schema == null ? null : field.schema(), member, depth);
        }
    }

    private BatchWriter writeTag(Schema schema, int tag, Object value) {
        if (schema != null && Tags.TYPES.get(tag - 1) != schema.type()) {
            throw misfit(schema, value);
        }
        writeByte(tag);
        return this;
    }

    private static DataException misfit(Schema schema, Object value) {
        return new DataException("a " + value.getClass().getName() + (schema == null ? " is not one of Connect's types" : " does not fit " + schema));
    }

    void writeByte(int value) {
        room(1).put((byte) value);
    }

    void writeString(String text) {
        writeBytes(text.getBytes(UTF_8));
    }

    void writeNullableBytes(byte[] bytes) {
        writeCount(bytes == null ? 0 : bytes.length + 1);
        if (bytes != null) {
            room(bytes.length).put(bytes);
        }
    }

    private void writeBytes(byte[] bytes) {
        writeCount(bytes.length);
        room(bytes.length).put(bytes);
    }

    private void copy(ByteBuffer bytes) {
        room(bytes.remaining()).put(bytes.duplicate());
    }

    private void writeCount(int count) {
        ByteUtils.writeUnsignedVarint(count, room(MAX_VARINT_BYTES));
    }

    private void writeLong(long number) {
        ByteUtils.writeVarlong(number, room(MAX_VARINT_BYTES));
    }

    private ByteBuffer room(int bytes) {
        if (out.remaining() < bytes) {
            out = ByteBuffer.allocate(Math.max(2 * out.capacity(), out.position() + bytes)).put(out.flip());
        }
        return out;
    }
}
