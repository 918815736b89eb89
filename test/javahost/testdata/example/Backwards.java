package example;

import java.util.Map;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/** Stores a text backwards, and says so in a header, without which it reads nothing. */
public class Backwards implements Converter {
    @Override public void configure(Map<String, ?> config, boolean isKey) {}
    @Override public byte[] fromConnectData(String topic, Schema schema, Object value) { throw new DataException("needs headers"); }
    @Override public SchemaAndValue toConnectData(String topic, byte[] raw) { throw new DataException("needs headers"); }

    @Override public byte[] fromConnectData(String topic, Headers headers, Schema schema, Object value) {
        headers.add("backwards", null);
        return new StringBuilder((String) value).reverse().toString().getBytes();
    }

    @Override public SchemaAndValue toConnectData(String topic, Headers headers, byte[] raw) {
        if (headers.lastHeader("backwards") == null) {
            throw new DataException("the header is missing");
        }
        return new SchemaAndValue(Schema.STRING_SCHEMA, new StringBuilder(new String(raw)).reverse().toString());
    }
}
