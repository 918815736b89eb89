package lockstep.host;

import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.zip.ZipFile;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.runtime.isolation.PluginDesc;
import org.apache.kafka.connect.runtime.isolation.PluginDiscoveryMode;
import org.apache.kafka.connect.runtime.isolation.PluginScanResult;
import org.apache.kafka.connect.runtime.isolation.PluginSource;
import org.apache.kafka.connect.runtime.isolation.PluginUtils;
import org.apache.kafka.connect.runtime.isolation.Plugins;
import org.apache.kafka.connect.runtime.isolation.ReflectionScanner;
import org.apache.kafka.connect.runtime.isolation.ServiceLoaderScanner;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;
import org.apache.maven.artifact.versioning.InvalidVersionSpecificationException;

/** Connect's plugins and class loaders. Unlike Connect, it gets past a plugin that breaks the scan, and says what it could not load. */
final class PluginPath extends Plugins {
    /** One version of a plugin, with the keys that it declares as passwords. */
    record Plugin(String name, String kind, String version, List<String> passwords) {}

    /** The plugins, each with its newest version last, and why others are missing. */
    record Listing(List<Plugin> plugins, Set<String> problems) {}

    // These have no initializers, since the constructor of Plugins calls initLoaders before those would run.
    private PluginScanResult found;
    private Set<String> problems;

    PluginPath(Map<String, String> props) {
        super(props);
    }

    static PluginPath scan(Map<String, String> props, LogRelay log) {
        Set<String> logged = new ConcurrentSkipListSet<>();
        log.onError(event -> logged.add(
            event.getMessage().getFormattedMessage() + (event.getThrown() == null ? "" : ": " + Failure.summary(event.getThrown()))));
        PluginPath plugins = new PluginPath(props);
        log.onError(event -> {});
        plugins.problems.addAll(logged);
        return plugins;
    }

    @Override
    public PluginScanResult initLoaders(Set<PluginSource> sources, PluginDiscoveryMode mode) {
        problems = new ConcurrentSkipListSet<>();
        List<PluginScanResult> results = new ArrayList<>();
        for (PluginSource source : sources) {
            try {
                if (source.isolated()) {
                    checkArchives(source);
                }
                // All of the host's own jars have manifests, which are much quicker to read than classes.
                if (mode.serviceLoad() || !source.isolated()) {
                    results.add(new ServiceLoaderScanner().discoverPlugins(Set.of(source)));
                }
                if (mode.reflectivelyScan() && source.isolated()) {
                    results.add(new ReflectionScanner().discoverPlugins(Set.of(source)));
                }
            } catch (Throwable t) {
                problems.add(source + " could not be scanned: " + Failure.summary(t));
            }
        }
        found = new PluginScanResult(results);
        delegatingLoader().installDiscoveredPlugins(found);
        return found;
    }

    /** A class loader passes over a broken jar without a word. */
    private void checkArchives(PluginSource source) throws URISyntaxException {
        for (URL url : source.urls()) {
            File file = new File(url.toURI());
            try {
                if (PluginUtils.isArchive(file.toPath())) {
                    new ZipFile(file).close();
                }
            } catch (IOException e) {
                problems.add(file + " is not a readable jar: " + e.getMessage());
            }
        }
    }

    Listing listing() {
        List<Plugin> plugins = new ArrayList<>();
        found.forEach(desc -> plugins.add(new Plugin(desc.className(), desc.typeName(), desc.version(), passwordsOf(desc))));
        return new Listing(plugins, problems);
    }

    private List<String> passwordsOf(PluginDesc<?> desc) {
        try {
            ConfigDef keys = within(desc.loader(), () -> keysOf(desc.pluginClass().getConstructor().newInstance()));
            return keys.configKeys().values().stream().filter(key -> key.type == ConfigDef.Type.PASSWORD).map(key -> key.name).toList();
        } catch (Throwable t) {
            // Validation meets the same exception, and reports it.
            return List.of();
        }
    }

    /** Returns an unconfigured instance. The version is a range, or null for the newest. */
    Object instantiate(String name, String version) throws ClassNotFoundException, InvalidVersionSpecificationException {
        return newPlugin(name, PluginUtils.connectorVersionRequirement(version));
    }

    /** Calls a plugin with its own loader as the thread's, as Connect does. */
    static <T> T within(ClassLoader loader, Callable<T> call) throws Exception {
        ClassLoader before = compareAndSwapLoaders(loader);
        try {
            return call.call();
        } finally {
            compareAndSwapLoaders(before);
        }
    }

    static ConfigDef keysOf(Object plugin) {
        ConfigDef keys = null;
        if (plugin instanceof Connector connector) {
            keys = connector.config();
        } else if (plugin instanceof Transformation<?> transformation) {
            keys = transformation.config();
        } else if (plugin instanceof Predicate<?> predicate) {
            keys = predicate.config();
        } else if (plugin instanceof Converter converter) {
            keys = converter.config();
        } else if (plugin instanceof HeaderConverter converter) {
            keys = converter.config();
        }
        return keys == null ? new ConfigDef() : keys;
    }
}
