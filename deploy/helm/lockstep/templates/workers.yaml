{{- $name := include "lockstep.name" . -}}
{{- $kafkaVolumes := include "lockstep.kafkaVolumes" . | fromJson -}}
# The workers keep nothing on disk. They are a StatefulSet because that starts a pod only once
# its predecessor has left, and so the newcomer is given its work at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "lockstep.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "lockstep.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $annotations := dict "checksum/settings" (include "lockstep.properties" . | sha256sum) }}
        {{- if not .Values.metrics.serviceMonitor.enabled }}
          {{- $port := .Values.metrics.port | default .Values.rest.port | toJson }}
          {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" $port "prometheus.io/path" "/metrics") }}
        {{- end }}
        {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- with include "lockstep.account" . }}
      serviceAccountName: {{ . }}
      {{- end }}
      automountServiceAccountToken: {{ include "lockstep.readsObjects" . | default .Values.serviceAccount.mountToken }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with include "lockstep.placement" . }}{{ trim . | nindent 6 }}{{ end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "lockstep.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: worker
          image: {{ include "lockstep.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [distributed, /etc/lockstep/worker.properties]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: rest, containerPort: {{ .Values.rest.port }}}
            {{- with .Values.metrics.port }}
            - {name: metrics, containerPort: {{ . }}}
            {{- end }}
          {{- pick .Values "readinessProbe" "livenessProbe" "resources" "securityContext" | toYaml | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/lockstep, readOnly: true}
            {{- range $kafkaVolumes }}
            - {name: {{ . }}, mountPath: /etc/secrets/{{ . }}, readOnly: true}
            {{- end }}
            - {name: connectors, mountPath: /etc/secrets/connectors, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          secret: {secretName: {{ $name }}-settings}
        {{- range $secret, $volume := $kafkaVolumes }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        - name: connectors
          secret: {secretName: {{ .Values.connectorsSecret | default (printf "%s-connectors" $name) | quote }}, defaultMode: 0440, optional: true}
        # An audit sorts here, and Java's libraries unpack themselves.
        - name: tmp
          emptyDir: {}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
