apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
data:
  {{- dict "worker.properties" (include "lockstep.properties" .) | toYaml | nindent 2 }}
