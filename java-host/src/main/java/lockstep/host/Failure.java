package lockstep.host;

import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.errors.NotFoundException;
import org.apache.kafka.connect.runtime.rest.errors.ConnectRestException;

/** An exception, as the worker is told of it. The status is the one that Connect's REST API would answer with. */
record Failure(String message, String trace, int status) {
    private static final int MAX_CAUSES = 16;

    static Failure of(Throwable thrown) {
        Throwable t = thrown instanceof ExecutionException && thrown.getCause() != null ? thrown.getCause() : thrown;
        int status = 500;
        if (t instanceof ConnectRestException rest) {
            status = rest.statusCode();
        } else if (t instanceof NotFoundException) {
            status = 404;
        }
        return new Failure(Objects.requireNonNullElse(t.getMessage(), t.toString()), Utils.stackTrace(t), status);
    }

    /** Returns an exception and its causes on one line. */
    static String summary(Throwable thrown) {
        return withCauses(thrown).map(Throwable::toString).collect(Collectors.joining("; caused by "));
    }

    /** Reports whether a plugin has only wrapped a missing class, or a lack of threads or direct memory, which does not end the JVM. */
    static boolean blamesTheHost(Throwable thrown) {
        return withCauses(thrown).anyMatch(t -> t instanceof OutOfMemoryError || t instanceof LinkageError);
    }

    private static Stream<Throwable> withCauses(Throwable thrown) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES);
    }
}
