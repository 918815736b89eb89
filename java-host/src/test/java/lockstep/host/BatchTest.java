package lockstep.host;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.DataException;
import org.junit.jupiter.api.Test;

/** What plugins return is written here. The worker's tests send values the other way round. */
class BatchTest {
    private final Map<ByteBuffer, Schema> known = new HashMap<>();

    private SchemaAndValue cross(Schema schema, Object value) {
        BatchWriter out = new BatchWriter(0, Map.of());
        out.beginItem();
        out.writeData(schema, value);
        out.endItem();
        BatchReader in = new BatchReader(Utils.toArray(out.finish()), known);
        assertTrue(in.nextItem());
        SchemaAndValue read = in.readData();
        assertFalse(in.nextItem());
        return read;
    }

    @Test
    void logicalTypesKeepTheirClasses() {
        Schema schema = SchemaBuilder.struct().name("row").version(3).doc("A row.").parameter("b", "1").parameter("a", "2")
            .field("price", Decimal.schema(2)).field("day", Date.SCHEMA).field("time", Time.SCHEMA).field("at", Timestamp.SCHEMA)
            .field("tags", SchemaBuilder.map(Schema.INT8_SCHEMA, SchemaBuilder.array(Schema.FLOAT32_SCHEMA).build()).build()).build();
        Struct row = new Struct(schema).put("price", new BigDecimal("-12.30")).put("day", new java.util.Date(-86_400_000L))
            .put("time", new java.util.Date(1234)).put("at", new java.util.Date(-1)).put("tags", Map.of((byte) -1, List.of(0.1f)));
        assertEquals(new SchemaAndValue(schema, row), cross(schema, row));
        assertSame(cross(schema, row).schema(), cross(schema, row).schema());
    }

    @Test
    void aNullDoesNotBecomeItsDefault() {
        Schema schema = SchemaBuilder.struct().field("tier", SchemaBuilder.string().optional().defaultValue("basic").build()).build();
        Struct read = (Struct) cross(schema, new Struct(schema)).value();
        assertNull(read.getWithoutDefault("tier"));
        assertEquals("basic", read.get("tier"));
    }

    @Test
    void aStructWithinASchemalessValueBecomesAMap() {
        Struct inner = new Struct(SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).build()).put("id", 7L);
        assertEquals(Map.of("row", Map.of("id", 7L)), cross(null, Map.of("row", inner)).value());
    }

    @Test
    void whatTheWorkerCannotHoldIsRefused() {
        List<Object> loop = new ArrayList<>();
        loop.add(loop);
        assertThrows(DataException.class, () -> cross(null, loop));
        assertThrows(DataException.class, () -> cross(null, UUID.randomUUID()));
        assertThrows(DataException.class, () -> cross(Schema.INT32_SCHEMA, 1L));
        assertThrows(DataException.class, () -> cross(Decimal.schema(2), new BigDecimal("1.234")));
    }
}
