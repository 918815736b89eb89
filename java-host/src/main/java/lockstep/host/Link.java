package lockstep.host;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.connect.errors.ConnectException;

/** Calls in both directions between the host and its worker. docs/contributing/java-host.md has the format. */
final class Link {
    private static final byte CALL = 1;
    private static final byte REPLY = 2;
    private static final byte FAILURE = 3;
    /** The ID of a call that gets no reply. */
    private static final int NOTE = 0;
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Answers one kind of call. */
    interface Handler<T, R> {
        R answer(T request) throws Exception;
    }

    private final DataInputStream in;
    private final DataOutputStream out;
    private final Map<String, Handler<byte[], ByteBuffer>> handlers = new ConcurrentHashMap<>();
    private final Map<Integer, CompletableFuture<byte[]>> waiting = new ConcurrentHashMap<>();
    private final AtomicInteger lastId = new AtomicInteger();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private volatile ClassLoader loader = Link.class.getClassLoader();

    Link(InputStream in, OutputStream out) {
        this.in = new DataInputStream(new BufferedInputStream(in));
        this.out = new DataOutputStream(new BufferedOutputStream(out));
    }

    /** Sets the context class loader of all later handlers. Connect finds plugins through it. */
    void answerWith(ClassLoader contextLoader) {
        loader = contextLoader;
    }

    void onBytes(String method, Handler<byte[], ByteBuffer> handler) {
        handlers.put(method, handler);
    }

    <T> void on(String method, Class<T> type, Handler<T, ?> handler) {
        onBytes(method, body -> ByteBuffer.wrap(JSON.writeValueAsBytes(handler.answer(JSON.readValue(body, type)))));
    }

    /** Sends a call that gets no reply. The worker takes these in order. */
    void note(String method, Object request) {
        send(CALL, NOTE, method, json(request));
    }

    <T> CompletableFuture<T> call(String method, Object request, Class<T> type) {
        int id = lastId.updateAndGet(last -> Math.max(last + 1, 1));
        CompletableFuture<byte[]> reply = new CompletableFuture<>();
        waiting.put(id, reply);
        send(CALL, id, method, json(request));
        return reply.thenApply(body -> {
            try {
                return JSON.readValue(body, type);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    /** Reads until the worker has gone, which ends in an exception. */
    void serve() throws IOException {
        while (true) {
            byte[] body = new byte[in.readInt()];
            byte kind = in.readByte();
            int id = in.readInt();
            String method = new String(in.readNBytes(in.readUnsignedByte()), US_ASCII);
            in.readFully(body);
            threads.execute(() -> receive(kind, id, method, body));
        }
    }

    private void receive(byte kind, int id, String method, byte[] body) {
        Thread.currentThread().setContextClassLoader(loader);
        try {
            switch (kind) {
                case CALL -> answer(id, method, body);
                case REPLY -> waiting.remove(id).complete(body);
                default -> waiting.remove(id).completeExceptionally(new ConnectException(JSON.readValue(body, Failure.class).message()));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void answer(int id, String method, byte[] body) {
        ByteBuffer reply;
        byte kind = REPLY;
        try {
            reply = handlers.get(method).answer(body);
        } catch (Throwable t) {
            kind = FAILURE;
            reply = json(Failure.of(t));
        }
        if (id != NOTE) {
            send(kind, id, "", reply);
        }
    }

    private static ByteBuffer json(Object value) {
        try {
            return ByteBuffer.wrap(JSON.writeValueAsBytes(value));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private synchronized void send(byte kind, int id, String method, ByteBuffer body) {
        try {
            out.writeInt(body.limit());
            out.writeByte(kind);
            out.writeInt(id);
            out.writeByte(method.length());
            out.writeBytes(method);
            out.write(body.array(), 0, body.limit());
            out.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
