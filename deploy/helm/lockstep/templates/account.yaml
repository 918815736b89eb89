{{- $account := include "lockstep.account" . -}}
{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  labels:
    {{- include "lockstep.selector" . | nindent 4 }}
  annotations:
    {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
{{- if include "lockstep.readsObjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
rules:
  {{- /* A rule without names would be for all objects. */}}
  {{- range $resource, $names := dict "secrets" .Values.providers.secrets "configmaps" .Values.providers.configMaps }}
  {{- if $names }}
  - {apiGroups: [""], resources: [{{ $resource }}], verbs: [get], resourceNames: {{ toJson $names }}}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "lockstep.name" . }}}
subjects:
  - kind: ServiceAccount
    name: {{ required "providers needs serviceAccount.create or serviceAccount.name, since other pods share the default account" $account }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
