# Prometheus alert rules for Lockstep. docs/runbook.md says what to do about each.
# They use only Lockstep's own metrics, so they fit any job name and either value of metrics.names.
# The labels job and namespace keep the connectors of different clusters apart.
groups:
  - name: lockstep-workers
    rules:
      - alert: LockstepWorkerDown
        expr: up == 0 and on (job, instance) last_over_time(lockstep_worker_info[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The worker at {{ $labels.instance }} does not answer Prometheus.
          runbook: docs/runbook.md#lockstepworkerdown

      - alert: LockstepClusterDown
        expr: |
          max by (job, namespace, group) (last_over_time(lockstep_worker_info[1d]))
          unless max by (job, namespace, group) (lockstep_worker_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker of the cluster {{ $labels.group }} is running.
          runbook: docs/runbook.md#lockstepclusterdown

      - alert: LockstepWorkerUnhealthy
        expr: lockstep_worker_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker at {{ $labels.instance }} cannot reach its group's coordinator in Kafka, and runs no task.
          runbook: docs/runbook.md#lockstepworkerunhealthy

  - name: lockstep-connectors
    rules:
      - alert: LockstepConnectorFailed
        expr: max by (job, namespace, connector) (lockstep_connector_state{state="failed"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The connector {{ $labels.connector }} cannot start.
          runbook: docs/runbook.md#lockstepconnectorfailed

      - alert: LockstepTaskHalted
        expr: max by (job, namespace, connector) (lockstep_task_halted) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A task of {{ $labels.connector }} has failed, and waits for a person.
          runbook: docs/runbook.md#locksteptaskhalted

      - alert: LockstepTaskStalled
        expr: max by (job, namespace, connector) (lockstep_task_stalled == 1 unless lockstep_task_halted == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A task of {{ $labels.connector }} has made no progress for five minutes.
          runbook: docs/runbook.md#locksteptaskstalled

      - alert: LockstepTaskRestarting
        expr: max by (job, namespace, connector) (increase(lockstep_task_restarts_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: A task of {{ $labels.connector }} keeps failing, and being restarted.
          runbook: docs/runbook.md#locksteptaskrestarting

      - alert: LockstepSinkFallingBehind
        expr: |
          sum by (job, namespace, connector) (lockstep_sink_lag) > 10000
            >= sum by (job, namespace, connector) (lockstep_sink_lag offset 15m)
          unless on (job, namespace, connector) lockstep_connector_state{state=~"paused|stopped"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.connector }} is {{ $value | humanize }} offsets behind, and is not catching up.
          runbook: docs/runbook.md#lockstepsinkfallingbehind

      - alert: LockstepSinkLeftIdle
        expr: |
          sum by (job, namespace, connector) (lockstep_sink_lag) > 0
          and on (job, namespace, connector) lockstep_connector_state{state=~"paused|stopped"}
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.connector }} has been paused or stopped for six hours, with records waiting.
          runbook: docs/runbook.md#lockstepsinkleftidle

      # A counter appears with its first event, which increase() would miss. So these two compare it with its earlier value.
      - alert: LockstepRecordsSkipped
        expr: |
          max by (job, namespace, connector) (
            lockstep_task_events_total{event="records_skipped"}
            unless lockstep_task_events_total{event="records_skipped"}
              == last_over_time(lockstep_task_events_total{event="records_skipped"}[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: The connector {{ $labels.connector }} has skipped bad records in the last 15 minutes.
          runbook: docs/runbook.md#locksteprecordsskipped

      - alert: LockstepRecordsLost
        expr: |
          max by (job, namespace, connector, event) (
            lockstep_task_events_total{event=~"offsets_removed_unread|offsets_lost_in_kafka"}
            unless lockstep_task_events_total{event=~"offsets_removed_unread|offsets_lost_in_kafka"}
              == last_over_time(lockstep_task_events_total{event=~"offsets_removed_unread|offsets_lost_in_kafka"}[1h] offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: Kafka has removed or lost records of a topic that {{ $labels.connector }} reads, in the last hour.
          runbook: docs/runbook.md#locksteprecordslost
