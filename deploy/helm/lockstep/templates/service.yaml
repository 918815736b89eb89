apiVersion: v1
kind: Service
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "lockstep.selector" . | nindent 4 }}
  ports:
    - {name: rest, port: {{ .Values.rest.port }}, targetPort: rest}
    {{- with .Values.metrics.port }}
    - {name: metrics, port: {{ . }}, targetPort: metrics}
    {{- end }}
