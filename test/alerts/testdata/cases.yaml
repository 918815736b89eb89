# For `promtool test rules`. A case without exp_alerts says that the alert does not fire.
rule_files: [../../../deploy/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: One worker dies, and later the other. Other programs are not Lockstep's business
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a"}', values: 1x4 0x30}
      - {series: 'lockstep_worker_info{job="j", instance="a", group="g"}', values: 1x4 stale}
      - {series: 'up{job="j", instance="b"}', values: 1x14 stale}
      - {series: 'lockstep_worker_info{job="j", instance="b", group="g"}', values: 1x14 stale}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    alert_rule_test:
      - eval_time: 6m
        alertname: LockstepWorkerDown
      - eval_time: 8m
        alertname: LockstepWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: The worker at a does not answer Prometheus.
              runbook: docs/runbook.md#lockstepworkerdown
      - eval_time: 14m
        alertname: LockstepClusterDown
      - eval_time: 18m
        alertname: LockstepClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: j, group: g}
            exp_annotations:
              summary: No worker of the cluster g is running.
              runbook: docs/runbook.md#lockstepclusterdown

  - name: A worker is cut off from Kafka for a moment, and then for longer
    interval: 1m
    input_series:
      - {series: 'lockstep_worker_healthy{job="j", instance="a"}', values: 1 0 1 1 0x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: LockstepWorkerUnhealthy
      - eval_time: 7m
        alertname: LockstepWorkerUnhealthy
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations:
              summary: The worker at a cannot reach its group's coordinator in Kafka, and runs no task.
              runbook: docs/runbook.md#lockstepworkerunhealthy

  - name: A connector cannot start
    interval: 1m
    input_series:
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="bad", state="failed"}', values: 1x10}
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="good", state="running"}', values: 1x10}
    alert_rule_test:
      - eval_time: 4m
        alertname: LockstepConnectorFailed
      - eval_time: 6m
        alertname: LockstepConnectorFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: j, connector: bad}
            exp_annotations:
              summary: The connector bad cannot start.
              runbook: docs/runbook.md#lockstepconnectorfailed

  - name: A task that waits for a person is not reported as stalled too
    interval: 1m
    input_series:
      - {series: 'lockstep_task_stalled{job="j", instance="a", connector="poisoned", task="0"}', values: 0 1x20}
      - {series: 'lockstep_task_halted{job="j", instance="a", connector="poisoned", task="0"}', values: 0 1x20}
      - {series: 'lockstep_task_stalled{job="j", instance="a", connector="waiting", task="0"}', values: 0 1x20}
      - {series: 'lockstep_task_halted{job="j", instance="a", connector="waiting", task="0"}', values: 0x21}
    alert_rule_test:
      - eval_time: 2m
        alertname: LockstepTaskHalted
        exp_alerts:
          - exp_labels: {severity: critical, job: j, connector: poisoned}
            exp_annotations:
              summary: A task of poisoned has failed, and waits for a person.
              runbook: docs/runbook.md#locksteptaskhalted
      - eval_time: 5m
        alertname: LockstepTaskStalled
      - eval_time: 7m
        alertname: LockstepTaskStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: waiting}
            exp_annotations:
              summary: A task of waiting has made no progress for five minutes.
              runbook: docs/runbook.md#locksteptaskstalled

  - name: One restart is no alarm
    interval: 1m
    input_series:
      - {series: 'lockstep_task_restarts_total{job="j", instance="a", connector="once", task="0"}', values: 0 1x60}
      - {series: 'lockstep_task_restarts_total{job="j", instance="a", connector="often", task="0"}', values: 0 1 2 3 4x60}
    alert_rule_test:
      - eval_time: 10m
        alertname: LockstepTaskRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: often}
            exp_annotations:
              summary: A task of often keeps failing, and being restarted.
              runbook: docs/runbook.md#locksteptaskrestarting
      - eval_time: 45m
        alertname: LockstepTaskRestarting

  - name: Lag counts if it is large and does not fall, also once the task has failed and the connector's worker reports it
    interval: 1m
    input_series:
      - {series: 'lockstep_sink_lag{job="j", instance="a", connector="failing", task="0"}', values: 20000x19 stale}
      - {series: 'lockstep_sink_lag{job="j", instance="b", connector="failing"}', values: _x20 21000x30}
      - {series: 'lockstep_sink_lag{job="j", instance="a", connector="catching-up", task="0"}', values: 900000-1000x50}
      - {series: 'lockstep_sink_lag{job="j", instance="a", connector="small", task="0"}', values: 0+10x50}
      - {series: 'lockstep_sink_lag{job="j", instance="a", connector="paused", task="0"}', values: 20000+1000x50}
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="paused", state="paused"}', values: 1x50}
    alert_rule_test:
      - eval_time: 25m
        alertname: LockstepSinkFallingBehind
      - eval_time: 31m
        alertname: LockstepSinkFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: failing}
            exp_annotations:
              summary: The sink failing is 21k offsets behind, and is not catching up.
              runbook: docs/runbook.md#lockstepsinkfallingbehind

  - name: A stopped sink is reported only if records wait
    interval: 1m
    input_series:
      - {series: 'lockstep_sink_lag{job="j", instance="b", connector="forgotten"}', values: 5x370}
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="forgotten", state="stopped"}', values: 1x370}
      - {series: 'lockstep_sink_lag{job="j", instance="b", connector="retired"}', values: 0x370}
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="retired", state="stopped"}', values: 1x370}
      - {series: 'lockstep_sink_lag{job="j", instance="a", connector="busy", task="0"}', values: 5x370}
      - {series: 'lockstep_connector_state{job="j", instance="b", connector="busy", state="running"}', values: 1x370}
    alert_rule_test:
      - eval_time: 5h
        alertname: LockstepSinkLeftIdle
      - eval_time: 6h5m
        alertname: LockstepSinkLeftIdle
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: forgotten}
            exp_annotations:
              summary: The sink forgotten has been paused or stopped for six hours, with records waiting.
              runbook: docs/runbook.md#lockstepsinkleftidle

  - name: The first skipped record is noticed, and a gap in the scrapes is no new one
    interval: 1m
    input_series:
      - {series: 'lockstep_task_events_total{job="j", instance="a", connector="c", task="0", event="records_skipped"}', values: _x5 1x24 stale _x8 1x20 2x20}
      - {series: 'lockstep_task_events_total{job="j", instance="a", connector="c", task="0", event="records_written"}', values: 1+1x80}
    alert_rule_test:
      - eval_time: 4m
        alertname: LockstepRecordsSkipped
      - eval_time: 5m
        alertname: LockstepRecordsSkipped
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: c}
            exp_annotations:
              summary: The connector c has skipped bad records in the last 15 minutes.
              runbook: docs/runbook.md#locksteprecordsskipped
      - eval_time: 25m
        alertname: LockstepRecordsSkipped
      - eval_time: 50m
        alertname: LockstepRecordsSkipped
      - eval_time: 62m
        alertname: LockstepRecordsSkipped
        exp_alerts:
          - exp_labels: {severity: warning, job: j, connector: c}
            exp_annotations:
              summary: The connector c has skipped bad records in the last 15 minutes.
              runbook: docs/runbook.md#locksteprecordsskipped

  - name: Retention removes records that were not read
    interval: 1m
    input_series:
      - {series: 'lockstep_task_events_total{job="j", instance="a", connector="c", task="0", event="offsets_removed_unread"}', values: _x5 70x90}
    alert_rule_test:
      - eval_time: 50m
        alertname: LockstepRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical, job: j, connector: c, event: offsets_removed_unread}
            exp_annotations:
              summary: Kafka has removed or lost records of a topic that c reads, in the last hour.
              runbook: docs/runbook.md#locksteprecordslost
      - eval_time: 70m
        alertname: LockstepRecordsLost
