package lockstep.host;

import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.common.metrics.internals.PluginMetricsImpl;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.runtime.CloseableConnectorContext;
import org.apache.kafka.connect.runtime.ConnectorConfig;
import org.apache.kafka.connect.runtime.ConnectorStatus;
import org.apache.kafka.connect.runtime.TargetState;
import org.apache.kafka.connect.runtime.Worker;

/** A connector at work. One that is paused or stopped does not run here at all. */
final class ConnectorUnit extends Unit implements ConnectorStatus.Listener, CloseableConnectorContext {
    private volatile Worker worker;
    private volatile PluginMetricsImpl metrics;

    ConnectorUnit(Link link, Engine engine, Spec spec) {
        super(link, engine, spec);
    }

    @Override
    protected void begin() {
        worker = engine.parts().connectors();
        metrics = worker.metrics().connectorPluginMetrics(spec.name());
        // The listener hears of the outcome too.
        worker.startConnector(spec.name(), spec.props(), this, this, TargetState.STARTED, (error, state) -> {});
    }

    @Override
    protected void end() {
        if (worker != null && worker.connectorNames().contains(spec.name())) {
            worker.stopAndAwaitConnector(spec.name());
        }
    }

    List<Map<String, String>> split() throws Exception {
        ClassLoader loader = worker.getPlugins().connectorLoader(spec.props().get(ConnectorConfig.CONNECTOR_CLASS_CONFIG), null);
        ConnectorConfig config = PluginPath.within(loader, () -> new ConnectorConfig(worker.getPlugins(), spec.props()));
        return worker.connectorTaskConfigs(spec.name(), config);
    }

    @Override
    public void requestTaskReconfiguration() {
        tell(Kind.RECONFIGURE);
    }

    @Override
    public void raiseError(Exception e) {
        fail(e);
    }

    @Override
    public PluginMetrics pluginMetrics() {
        return metrics;
    }

    @Override
    public void close() {
        Utils.closeQuietly(metrics, "the connector's metrics");
    }

    @Override
    public void onStartup(String connector) {
        tell(Kind.STARTED);
    }

    @Override
    public void onFailure(String connector, Throwable cause) {
        fail(cause);
    }

    @Override
    public void onShutdown(String connector) {}

    @Override
    public void onStop(String connector) {}

    @Override
    public void onPause(String connector) {}

    @Override
    public void onResume(String connector) {}

    @Override
    public void onDeletion(String connector) {}

    @Override
    public void onRestart(String connector) {}
}
