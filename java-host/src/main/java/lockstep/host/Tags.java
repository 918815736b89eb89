package lockstep.host;

import java.util.List;
import org.apache.kafka.connect.data.Schema;

/** The first byte of a value or a schema in a batch, and the flags of a record. */
final class Tags {
    static final int NULL = 0;
    static final int BOOLEAN = 1;
    static final int INT8 = 2;
    static final int INT16 = 3;
    static final int INT32 = 4;
    static final int INT64 = 5;
    static final int FLOAT32 = 6;
    static final int FLOAT64 = 7;
    static final int STRING = 8;
    static final int BYTES = 9;
    static final int ARRAY = 10;
    static final int MAP = 11;
    static final int STRUCT = 12;
    /** A number without a schema, as text, since it has more digits than a double. */
    static final int DIGITS = 13;
    /** Nanoseconds, and then the time that has them beyond its milliseconds. */
    static final int FINE = 14;
    /** A time without a schema: the name of its logical type, and milliseconds. */
    static final int MILLIS = 15;

    /** The types of schemas, from BOOLEAN to STRUCT. */
    static final List<Schema.Type> TYPES = List.of(Schema.Type.BOOLEAN, Schema.Type.INT8, Schema.Type.INT16, Schema.Type.INT32, Schema.Type.INT64,
        Schema.Type.FLOAT32, Schema.Type.FLOAT64, Schema.Type.STRING, Schema.Type.BYTES, Schema.Type.ARRAY, Schema.Type.MAP, Schema.Type.STRUCT);

    static final int HAS_PARTITION = 1;
    static final int HAS_TIMESTAMP = 2;
    static final int HAS_ORIGIN = 4;

    private Tags() {}
}
