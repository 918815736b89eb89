package lockstep.host;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.runtime.AbstractHerder;
import org.apache.kafka.connect.runtime.isolation.PluginUtils;
import org.apache.kafka.connect.runtime.rest.entities.ConfigInfo;
import org.apache.kafka.connect.runtime.rest.entities.ConfigInfos;
import org.apache.kafka.connect.runtime.rest.entities.ConfigValueInfo;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.util.FutureCallback;

/** Validates configs, and says what a connector makes of its own. */
final class Judge {
    private static final String VERSION = "plugin.version";

    /** How far a connector's config is examined. Only FULL may reach Kafka, or the connector's outside system. */
    enum Depth { CLASSES, DECLARED, FULL }

    /** A connector's config. */
    record Request(Map<String, String> props, Depth depth) {}

    /** The two abilities are Connect's words, or null if the connector does not say. */
    record Verdict(String version, String taskClass, Object exactlyOnce, Object ownTransactions, List<ConfigInfo> configs) {}

    private final PluginPath plugins;
    private final Engine engine;

    Judge(PluginPath plugins, Engine engine) {
        this.plugins = plugins;
        this.engine = engine;
    }

    void serve(Link link) {
        link.on("judgeConnector", Request.class, this::judge);
        link.on("judge", Instances.Spec.class, spec -> {
            Object plugin = plugins.instantiate(spec.name(), spec.version());
            try {
                return PluginPath.within(plugin.getClass().getClassLoader(), () -> declared(plugin, spec.props()));
            } finally {
                Utils.maybeCloseQuietly(plugin, spec.name());
            }
        });
    }

    private static List<ConfigInfo> declared(Object plugin, Map<String, String> props) {
        ConfigDef keys = PluginPath.keysOf(plugin);
        return AbstractHerder.generateResult("", keys.configKeys(), keys.validate(props), List.of()).configs();
    }

    private Verdict judge(Request request) throws Exception {
        Map<String, String> props = request.props();
        List<ConfigInfo> configs = new ArrayList<>();
        if (request.depth() == Depth.FULL) {
            FutureCallback<ConfigInfos> outcome = new FutureCallback<>();
            engine.parts().herder().validateConnectorConfig(new HashMap<>(props), outcome, false);
            configs.addAll(outcome.get().configs());
        }
        Connector connector;
        try {
            connector = (Connector) plugins.instantiate(props.get("connector.class").trim(), props.get("connector." + VERSION));
        } catch (Exception e) {
            if (request.depth() != Depth.FULL) {
                configs.add(fault("connector.class", props, Failure.summary(e)));
            }
            return new Verdict(null, null, null, null, configs);
        }
        ClassLoader loader = connector.getClass().getClassLoader();
        checkDefaultConverters(props, configs);
        if (request.depth() != Depth.FULL) {
            classKeys(props).forEach(key -> checkClass(key, props, loader, configs));
        }
        return PluginPath.within(loader, () -> {
            if (request.depth() == Depth.DECLARED) {
                configs.addAll(declared(connector, props));
            }
            SourceConnector source = connector instanceof SourceConnector s ? s : null;
            return new Verdict(connector.version(), ifItSays(() -> connector.taskClass().getName()),
                source == null ? null : ifItSays(() -> source.exactlyOnceSupport(props)),
                source == null ? null : ifItSays(() -> source.canDefineTransactionBoundaries(props)), configs);
        });
    }

    /** A connector that is not started, or has an invalid config, may throw. */
    private static <T> T ifItSays(Callable<T> question) {
        try {
            return question.call();
        } catch (Exception e) {
            return null;
        }
    }

    /** Returns the keys that name converters, transforms and predicates. */
    static List<String> classKeys(Map<String, String> props) {
        List<String> keys = new ArrayList<>(Engine.CONVERTER_KEYS);
        for (String list : List.of("transforms", "predicates")) {
            for (String alias : props.getOrDefault(list, "").split(",")) {
                keys.add(list + "." + alias.trim() + ".type");
            }
        }
        keys.removeIf(key -> !props.containsKey(key));
        return keys;
    }

    private void checkClass(String key, Map<String, String> props, ClassLoader loader, List<ConfigInfo> configs) {
        String name = props.get(key).trim();
        String version = props.get(key.replaceFirst("\\.type$", "") + "." + VERSION);
        try {
            if (version != null) {
                plugins.pluginClass(name, PluginUtils.connectorVersionRequirement(version));
            } else if (!isLoadable(name, loader)) {
                configs.add(fault(key, props, "Class " + name + " could not be found."));
            }
        } catch (Exception e) {
            configs.add(fault(key, props, Failure.summary(e)));
        }
    }

    private void checkDefaultConverters(Map<String, String> props, List<ConfigInfo> configs) {
        for (String key : Engine.CONVERTER_KEYS) {
            String name = engine.workerProps().get(key);
            if (name != null && !props.containsKey(key) && !isLoadable(name.trim(), plugins.delegatingLoader())) {
                configs.add(fault(key, props, MissingConverter.explain(name)));
            }
        }
    }

    private boolean isLoadable(String name, ClassLoader loader) {
        return ifItSays(() -> loader.loadClass(name)) != null || ifItSays(() -> plugins.pluginClass(name)) != null;
    }

    private static ConfigInfo fault(String key, Map<String, String> props, String reason) {
        String error = "Invalid value " + props.get(key) + " for configuration " + key + ": " + reason;
        return new ConfigInfo(null, new ConfigValueInfo(key, props.get(key), List.of(), List.of(error), true));
    }
}
