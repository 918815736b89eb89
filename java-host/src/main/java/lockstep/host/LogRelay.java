package lockstep.host;

import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.common.utils.Utils;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.Configuration;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.config.NullConfiguration;
import org.apache.logging.log4j.core.config.Property;

/** Sends all that is logged to the worker, which takes the secrets out and writes it to its own log. */
final class LogRelay extends AbstractAppender {
    /** One event. The context is Connect's, such as "[orders|task-0] ". */
    record Line(String level, String logger, String context, String message, String trace) {}

    /** The level of each logger that has one. */
    record Levels(Map<String, String> levels) {}

    private final Link link;
    private final LoggerContext context = Configurator.initialize(new NullConfiguration());
    private volatile Consumer<LogEvent> onError = event -> {};

    private LogRelay(Link link) {
        super("worker", null, null, true, Property.EMPTY_ARRAY);
        this.link = link;
    }

    static LogRelay install(Link link, Map<String, String> levels) {
        LogRelay relay = new LogRelay(link);
        relay.start();
        LoggerConfig root = relay.context.getConfiguration().getRootLogger();
        root.getAppenders().keySet().forEach(root::removeAppender);
        root.addAppender(relay, null, null);
        relay.setLevels(new Levels(levels));
        link.on("levels", Levels.class, relay::setLevels);
        return relay;
    }

    /** Has errors shown to a listener too. Connect only logs why it could not load a plugin. */
    void onError(Consumer<LogEvent> listener) {
        onError = listener;
    }

    private synchronized Void setLevels(Levels request) {
        Configuration configuration = context.getConfiguration();
        List.copyOf(configuration.getLoggers().keySet()).stream().filter(name -> !name.isEmpty()).forEach(configuration::removeLogger);
        request.levels().forEach((name, level) -> {
            if (name.equals("root")) {
                configuration.getRootLogger().setLevel(Level.toLevel(level));
            } else {
                configuration.addLogger(name, new LoggerConfig(name, Level.toLevel(level), true));
            }
        });
        context.updateLoggers();
        return null;
    }

    @Override
    public void append(LogEvent event) {
        if (event.getLevel().isMoreSpecificThan(Level.ERROR)) {
            onError.accept(event);
        }
        String trace = event.getThrown() == null ? null : Utils.stackTrace(event.getThrown());
        String where = event.getContextData().getValue("connector.context");
        link.note("log", new Line(event.getLevel().name(), event.getLoggerName(), where, event.getMessage().getFormattedMessage(), trace));
    }
}
