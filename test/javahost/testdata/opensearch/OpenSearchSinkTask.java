package io.aiven.kafka.connect.opensearch;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Sends one bulk request for each batch. */
public class OpenSearchSinkTask extends SinkTask {
    private final HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final JsonConverter json = new JsonConverter();
    private URI bulk;

    @Override public String version() { return "0"; }
    @Override public void stop() {}

    @Override public void start(Map<String, String> config) {
        bulk = URI.create(config.get("connection.url") + "/_bulk");
        json.configure(Map.of("schemas.enable", "false"), false);
    }

    @Override public void put(Collection<SinkRecord> records) {
        if (records.isEmpty()) {
            return;
        }
        StringBuilder body = new StringBuilder();
        for (SinkRecord r : records) {
            body.append("{\"%s\":{\"_index\":\"%s\",\"_id\":\"%s\",\"version\":%d,\"version_type\":\"external\"}}\n"
                .formatted(r.value() == null ? "delete" : "index", r.topic(), r.key(), r.kafkaOffset()));
            if (r.value() != null) {
                body.append(new String(json.fromConnectData(r.topic(), r.valueSchema(), r.value()))).append('\n');
            }
        }
        HttpResponse<String> reply;
        try {
            reply = client.send(HttpRequest.newBuilder(bulk).header("Content-Type", "application/x-ndjson")
                .POST(HttpRequest.BodyPublishers.ofString(body.toString())).build(), HttpResponse.BodyHandlers.ofString());
        } catch (Exception e) {
            throw new RetriableException(e);
        }
        // A conflict is a replay, and a document that is not found has been deleted.
        if (reply.statusCode() != 200 || reply.body().matches("(?s).*\"status\":(?!20|404|409).*")) {
            throw new RetriableException(reply.body());
        }
    }
}
