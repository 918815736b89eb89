{{/* Kubernetes adds eleven characters to a StatefulSet's name, in a label that may have 63. */}}
{{- define "lockstep.name" -}}
{{- $own := contains "lockstep" .Release.Name | ternary .Release.Name (printf "%s-lockstep" .Release.Name) -}}
{{- .Values.fullnameOverride | default $own | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* Do not add a label: the selector of an installed StatefulSet cannot change. */}}
{{- define "lockstep.selector" -}}
app.kubernetes.io/name: {{ include "lockstep.name" . }}
{{- end -}}

{{- define "lockstep.metadata" -}}
name: {{ include "lockstep.name" . }}
labels:
  {{- include "lockstep.selector" . | nindent 2 }}
{{- end -}}

{{- define "lockstep.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "lockstep.account" -}}
{{- .Values.serviceAccount.name | default (ternary (include "lockstep.name" .) "" .Values.serviceAccount.create) -}}
{{- end -}}

{{/* Not empty if configs may read objects from the API server. */}}
{{- define "lockstep.readsObjects" -}}
{{- if or .Values.providers.secrets .Values.providers.configMaps }}true{{ end -}}
{{- end -}}

{{- define "lockstep.metricsPort" -}}
{{- if .Values.metrics.port }}metrics{{ else }}rest{{ end -}}
{{- end -}}

{{/* A JSON object: for each of Kafka's Secrets, the name of its volume and of its folder in /etc/secrets. */}}
{{- define "lockstep.kafkaVolumes" -}}
{{- $volumes := dict -}}
{{- with .Values.kafka -}}
  {{- range $i, $secret := list .sasl.secret .tls.ca.secret .tls.client.secret | compact | uniq -}}
    {{- $_ := set $volumes $secret (eq $i 0 | ternary "kafka" (printf "kafka-%d" (add1 $i))) -}}
  {{- end -}}
{{- end -}}
{{- toJson $volumes -}}
{{- end -}}

{{/* Where the pods of the workers and of the job may run, and what they pull with. */}}
{{- define "lockstep.placement" -}}
{{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" -}}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end -}}
{{- end -}}
{{- end -}}
