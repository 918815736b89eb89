package lockstep.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.connect.connector.policy.ConnectorClientConfigOverridePolicy;
import org.apache.kafka.connect.runtime.Worker;
import org.apache.kafka.connect.runtime.WorkerConfig;
import org.apache.kafka.connect.runtime.distributed.DistributedConfig;
import org.apache.kafka.connect.runtime.isolation.PluginUtils;
import org.apache.kafka.connect.runtime.rest.entities.ConnectorOffsets;
import org.apache.kafka.connect.runtime.rest.entities.Message;
import org.apache.kafka.connect.runtime.standalone.StandaloneConfig;
import org.apache.kafka.connect.runtime.standalone.StandaloneHerder;
import org.apache.kafka.connect.util.FutureCallback;

/** Connect's own runtime. It is made when something first needs it, since that takes a connection to Kafka. */
final class Engine {
    static final List<String> CONVERTER_KEYS = List.of("key.converter", "value.converter", "header.converter");

    /** The Lockstep worker's ID and config, with its placeholders replaced. */
    record Settings(String id, boolean standalone, Map<String, String> props) {}

    /** A request about a connector that need not be running. Without offsets, a change resets them all. */
    record Request(String name, Map<String, String> props, ConnectorOffsets offsets, int tasks) {}

    /** A plugin, and a range of its versions. */
    record Choice(String name, String version) {}

    /**
     * Connectors and tasks have a Worker each, because a Worker can only pause the two together.
     * The herder is given no connector. It validates configs, and notes the topics that tasks use.
     */
    record Parts(Worker connectors, Worker tasks, StandaloneHerder herder) {}

    private final Link link;
    private final PluginPath plugins;
    private volatile Settings settings;
    private Parts parts;

    Engine(Link link, PluginPath plugins) {
        this.link = link;
        this.plugins = plugins;
    }

    void serve() {
        link.on("worker", Settings.class, given -> {
            settings = given;
            return null;
        });
        link.on("keys", Choice.class, plugin ->
            parts().herder().connectorPluginConfig(plugin.name(), PluginUtils.connectorVersionRequirement(plugin.version())));
        link.on("fence", Request.class, r -> parts().tasks().fenceZombies(r.name(), r.tasks(), r.props()).get());
        link.on("offsets", Request.class, r -> {
            FutureCallback<ConnectorOffsets> offsets = new FutureCallback<>();
            parts().tasks().connectorOffsets(r.name(), r.props(), offsets);
            return offsets.get();
        });
        link.on("changeOffsets", Request.class, r -> {
            FutureCallback<Message> outcome = new FutureCallback<>();
            parts().tasks().modifyConnectorOffsets(r.name(), r.props(), r.offsets() == null ? null : r.offsets().toMap(), outcome);
            return outcome.get().message();
        });
    }

    Map<String, String> workerProps() {
        return settings.props();
    }

    synchronized Parts parts() {
        if (parts == null) {
            Map<String, String> props = new HashMap<>(settings.props());
            props.keySet().removeIf(key -> key.startsWith("config.providers"));
            CONVERTER_KEYS.forEach(key -> standInIfMissing(props, key));
            WorkerConfig config = settings.standalone() ? new StandaloneConfig(props) : new DistributedConfig(props);
            ConnectorClientConfigOverridePolicy policy = plugins.newPlugin(
                config.getString(WorkerConfig.CONNECTOR_CLIENT_POLICY_CLASS_CONFIG), config, ConnectorClientConfigOverridePolicy.class);
            WorkerOffsets offsets = new WorkerOffsets(link);
            Worker connectors = new Worker(settings.id() + "-connectors", Time.SYSTEM, plugins, config, offsets, policy);
            Worker tasks = new Worker(settings.id(), Time.SYSTEM, plugins, config, offsets, policy);
            StandaloneHerder herder = new StandaloneHerder(tasks, config.kafkaClusterId(), policy);
            connectors.start();
            herder.start();
            // A service manager may signal every process of the worker's at once.
            Runtime.getRuntime().addShutdownHook(new Thread(tasks::stopAndAwaitTasks));
            parts = new Parts(connectors, tasks, herder);
        }
        return parts;
    }

    /** The worker's default converter may be one that only Lockstep has. That must not stop connectors that name their own. */
    private void standInIfMissing(Map<String, String> props, String key) {
        try {
            if (props.containsKey(key)) {
                plugins.pluginClass(props.get(key).trim());
            }
        } catch (ClassNotFoundException e) {
            props.put(key + "." + MissingConverter.CLASS_KEY, props.put(key, MissingConverter.class.getName()));
        }
    }
}
