package lockstep.host;

import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.errors.RetriableException;

/** One run of a connector or a task. It lasts until the worker stops it, or no longer renews its lease. */
abstract class Unit {
    /** What to run. The task is null for the connector itself. */
    record Spec(long run, String name, Map<String, String> props, long leaseMs, TaskUnit.Spec task) {}

    /** What the worker is told. A lasting failure is one that a restart would meet again. */
    record Event(long run, Kind kind, String trace, boolean lasting) {}

    /** The kinds of event. */
    enum Kind { STARTED, RECONFIGURE, FAILED }

    protected final Link link;
    protected final Engine engine;
    protected final Spec spec;
    /** Keeps starting, pausing and stopping in order. */
    protected final ExecutorService steps = Executors.newSingleThreadExecutor();

    private volatile long leaseEnd;
    private Future<?> stopped;

    Unit(Link link, Engine engine, Spec spec) {
        this.link = link;
        this.engine = engine;
        this.spec = spec;
        leaseEnd = after(spec.leaseMs());
    }

    protected abstract void begin();

    protected abstract void end();

    final void start() {
        steps.execute(() -> {
            try {
                begin();
            } catch (Throwable t) {
                fail(t);
            }
        });
    }

    final synchronized Future<?> stop() {
        if (stopped == null) {
            stopped = steps.submit(this::end);
            steps.shutdown();
        }
        return stopped;
    }

    final void renew(long leaseMs) {
        leaseEnd = after(leaseMs);
    }

    private static long after(long millis) {
        return System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
    }

    /** A worker that is frozen cannot say that its units have gone to another. */
    final synchronized void checkLease() {
        if (stopped == null && System.nanoTime() - leaseEnd > 0) {
            stop();
            // On another thread, since a worker that is frozen does not read either.
            String why = "The Java host stopped it, because the worker did not renew its lease in time.";
            new Thread(() -> link.note("event", new Event(spec.run(), Kind.FAILED, why, false))).start();
        }
    }

    protected final void tell(Kind kind) {
        link.note("event", new Event(spec.run(), kind, null, false));
    }

    protected final void fail(Throwable cause) {
        link.note("event", new Event(spec.run(), Kind.FAILED, Utils.stackTrace(cause), isBadRecord(cause)));
    }

    static boolean isBadRecord(Throwable failure) {
        return "Tolerance exceeded in error handler".equals(failure.getMessage()) && !(failure.getCause() instanceof RetriableException);
    }
}
