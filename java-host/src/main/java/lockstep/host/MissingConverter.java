package lockstep.host;

import java.util.Map;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.connect.storage.StringConverter;

/** Takes the place of a default converter of the worker's that Java lacks, and fails any task that would use it. */
public final class MissingConverter extends StringConverter {
    static final String CLASS_KEY = "missing.class";

    @Override
    public void configure(Map<String, ?> configs) {
        throw new ConfigException(explain(configs.get(CLASS_KEY)));
    }

    static String explain(Object name) {
        return "A Java connector needs Java converters, and the worker's " + name + " is not on plugin.path. Put it there, or name another.";
    }
}
