{{- if .Values.connectors -}}
{{- $name := printf "%s-connectors" (include "lockstep.name" .) -}}
{{- $url := printf "http://%s:%d" (include "lockstep.name" .) (int .Values.rest.port) -}}
{{- $configs := printf "%s-connector-configs" (include "lockstep.name" .) -}}
# A Secret, since a config may have a password in it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $configs }}
  labels: {app.kubernetes.io/name: {{ $name }}}
data:
  {{- /* The number keeps apart two names that differ only in what a file's name cannot have. */}}
  {{- range $i, $connector := keys .Values.connectors | sortAlpha }}
  {{- $config := dict }}
  {{- range $key, $value := (get $.Values.connectors $connector).config }}{{ $_ := set $config $key (include "lockstep.text" $value) }}{{ end }}
  {{ $i }}-{{ regexReplaceAll "[^-_a-zA-Z0-9]" $connector "_" | trunc 100 }}.json: {{ dict "name" $connector "config" $config | toPrettyJson | b64enc }}
  {{- end }}
---
# As a hook, it fails the install or the upgrade if the workers refuse a connector.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/name: {{ $name }}}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with include "lockstep.placement" . }}{{ trim . | nindent 6 }}{{ end }}
      {{- $common := dict
        "image" (include "lockstep.image" .) "imagePullPolicy" .Values.image.pullPolicy "securityContext" .Values.securityContext
        "resources" (dict "requests" (dict "cpu" "50m" "memory" "128Mi") "limits" (dict "memory" "128Mi"))
      }}
      initContainers:
        - name: wait
          args: [health, --wait=4m, {{ quote $url }}]
          {{- toYaml $common | nindent 10 }}
      containers:
        - name: apply
          args: [connectors, apply, --yes, --url, {{ quote $url }}, /etc/connectors]
          {{- toYaml $common | nindent 10 }}
          volumeMounts:
            - {name: connectors, mountPath: /etc/connectors, readOnly: true}
      volumes:
        - name: connectors
          secret: {secretName: {{ $configs }}}
{{- end }}
