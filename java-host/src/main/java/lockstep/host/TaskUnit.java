package lockstep.host;

import java.util.Map;
import java.util.Set;
import org.apache.kafka.connect.runtime.TargetState;
import org.apache.kafka.connect.runtime.TaskStatus;
import org.apache.kafka.connect.runtime.Worker;
import org.apache.kafka.connect.storage.ClusterConfigState;
import org.apache.kafka.connect.util.ConnectorTaskId;

/** A task on Connect's own runtime, with its own clients, converters and transforms. */
final class TaskUnit extends Unit implements TaskStatus.Listener {
    /** One of a connector's tasks. */
    record Spec(int number, int count, Map<String, String> props, boolean sink, boolean paused) {}

    private final ConnectorTaskId id;
    private volatile Worker worker;

    TaskUnit(Link link, Engine engine, Unit.Spec spec) {
        super(link, engine, spec);
        id = new ConnectorTaskId(spec.name(), spec.task().number());
    }

    @Override
    protected void begin() {
        worker = engine.parts().tasks();
        Spec task = spec.task();
        TargetState state = target(task.paused());
        ClusterConfigState configs = new ClusterConfigState(0, null, Map.of(spec.name(), task.count()), Map.of(spec.name(), spec.props()),
            Map.of(spec.name(), state), Map.of(id, task.props()), Map.of(), Map.of(), Map.of(), Set.of(), Set.of());
        if (task.sink()) {
            worker.startSinkTask(id, configs, spec.props(), task.props(), this, state);
        } else if (worker.config().exactlyOnceSourceEnabled()) {
            worker.startExactlyOnceSourceTask(id, configs, spec.props(), task.props(), this, state, () -> ask("beforeClaim"), () -> ask("afterClaim"));
        } else {
            worker.startSourceTask(id, configs, spec.props(), task.props(), this, state);
        }
    }

    /** Waits for the worker's word on either side of taking over the task's transactional ID (KIP-618). */
    private void ask(String method) {
        link.call(method, spec.run(), Void.class).join();
    }

    private static TargetState target(boolean paused) {
        return paused ? TargetState.PAUSED : TargetState.STARTED;
    }

    @Override
    protected void end() {
        if (worker != null && worker.taskIds().contains(id)) {
            worker.stopAndAwaitTask(id);
        }
    }

    Void pause(boolean paused) {
        steps.execute(() -> {
            if (worker != null) {
                worker.setTargetState(spec.name(), target(paused), (error, state) -> {});
            }
        });
        return null;
    }

    Figures figures() throws Exception {
        return worker == null ? Figures.NONE : Figures.of(engine.parts(), id, spec.props());
    }

    @Override
    public void onStartup(ConnectorTaskId task) {
        tell(Kind.STARTED);
    }

    @Override
    public void onPause(ConnectorTaskId task) {
        tell(Kind.STARTED);
    }

    @Override
    public void onFailure(ConnectorTaskId task, Throwable cause) {
        fail(cause);
    }

    @Override
    public void onResume(ConnectorTaskId task) {}

    @Override
    public void onShutdown(ConnectorTaskId task) {}

    @Override
    public void onDeletion(ConnectorTaskId task) {}

    @Override
    public void onRestart(ConnectorTaskId task) {}
}
