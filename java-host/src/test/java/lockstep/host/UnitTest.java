package lockstep.host;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.errors.RetriableException;
import org.junit.jupiter.api.Test;

/** Leases, and which failures a restart can cure. */
class UnitTest {
    private static final long HOUR_MS = 3_600_000;

    private final List<String> calls = new CopyOnWriteArrayList<>();
    private final Link link = new Link(InputStream.nullInputStream(), OutputStream.nullOutputStream());
    private final Unit unit = new Unit(link, null, new Unit.Spec(1, "orders", Map.of(), HOUR_MS, null)) {
        @Override
        protected void begin() {
            calls.add("begin");
        }

        @Override
        protected void end() {
            calls.add("end");
        }
    };

    @Test
    void aUnitEndsOnceWhenItsLeaseDoes() throws Exception {
        unit.start();
        unit.checkLease();
        assertFalse(unit.steps.isShutdown());

        unit.renew(-1);
        unit.checkLease();
        assertTrue(unit.steps.awaitTermination(1, TimeUnit.MINUTES));
        unit.stop().get();
        assertEquals(List.of("begin", "end"), calls);
    }

    @Test
    void onlyABadRecordWaitsForAPerson() {
        String exceeded = "Tolerance exceeded in error handler";
        assertTrue(Unit.isBadRecord(new ConnectException(exceeded, new DataException("not JSON"))));
        assertFalse(Unit.isBadRecord(new ConnectException(exceeded, new RetriableException("the registry is away"))));
        assertFalse(Unit.isBadRecord(new IllegalStateException()));
    }
}
