{{- if .Values.networkPolicy.enabled -}}
# The REST API has no password here, and whoever reaches it has the workers' secrets.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "lockstep.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: rest}]
      from:
        - podSelector:
            matchLabels:
              {{- include "lockstep.selector" . | nindent 14 }}
        {{- if .Values.connectors }}
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: {{ include "lockstep.name" . }}-connectors
        {{- end }}
        {{- with .Values.networkPolicy.rest }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- /* A rule without sources would let everybody in. */}}
    {{- if and .Values.metrics.port .Values.networkPolicy.metrics }}
    - ports: [{port: metrics}]
      from:
        {{- toYaml .Values.networkPolicy.metrics | nindent 8 }}
    {{- end }}
{{- end }}
