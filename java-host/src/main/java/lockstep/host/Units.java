package lockstep.host;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** The connectors and tasks that run here, each under the number that the worker gave its run. */
final class Units {
    private static final long LEASE_CHECK_MS = 100;

    /** A call about one run. Each uses the members that it needs. */
    record Request(long run, long leaseMs, boolean paused) {}

    private final Link link;
    private final Engine engine;
    private final Map<Long, Unit> units = new ConcurrentHashMap<>();

    Units(Link link, Engine engine) {
        this.link = link;
        this.engine = engine;
    }

    void serve() {
        link.on("start", Unit.Spec.class, spec -> {
            Unit unit = spec.task() == null ? new ConnectorUnit(link, engine, spec) : new TaskUnit(link, engine, spec);
            units.put(spec.run(), unit);
            unit.start();
            return null;
        });
        link.on("renew", Request.class, r -> {
            units.get(r.run()).renew(r.leaseMs());
            return null;
        });
        link.on("stop", Request.class, r -> units.remove(r.run()).stop().get());
        link.on("split", Request.class, r -> ((ConnectorUnit) units.get(r.run())).split());
        link.on("pause", Request.class, r -> ((TaskUnit) units.get(r.run())).pause(r.paused()));
        link.on("figures", Request.class, r -> ((TaskUnit) units.get(r.run())).figures());
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(
            () -> units.values().forEach(Unit::checkLease), LEASE_CHECK_MS, LEASE_CHECK_MS, TimeUnit.MILLISECONDS);
    }
}
