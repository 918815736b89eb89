{{/* A value as a config has it. Helm would print 1000000 as 1e+06. */}}
{{- define "lockstep.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* A JSON object of the settings that every Kafka client needs. */}}
{{- define "lockstep.client" -}}
{{- $volumes := include "lockstep.kafkaVolumes" . | fromJson -}}
{{- $tls := .Values.kafka.tls -}}
{{- $sasl := .Values.kafka.sasl -}}
{{- $client := dict -}}

{{- if and (not $tls.enabled) (or $tls.ca.secret $tls.client.secret) -}}
  {{- fail "kafka.tls names a Secret, and so needs kafka.tls.enabled=true" -}}
{{- else if and (not $sasl.mechanism) (or $sasl.secret $sasl.username) -}}
  {{- fail "kafka.sasl names a login, and so needs kafka.sasl.mechanism" -}}
{{- else if and $sasl.mechanism (not $sasl.secret) (or $sasl.username (not (hasKey .Values.kafka.properties "sasl.jaas.config"))) -}}
  {{- fail "kafka.sasl.mechanism needs kafka.sasl.secret, or sasl.jaas.config in kafka.properties" -}}
{{- end -}}

{{- if $sasl.mechanism -}}
  {{- $_ := set $client "security.protocol" (ternary "SASL_SSL" "SASL_PLAINTEXT" $tls.enabled) -}}
  {{- $_ := set $client "sasl.mechanism" $sasl.mechanism -}}
{{- else if $tls.enabled -}}
  {{- $_ := set $client "security.protocol" "SSL" -}}
{{- end -}}

{{- with $tls.ca.secret -}}
  {{- $_ := set $client "ssl.truststore.type" "PEM" -}}
  {{- $_ := set $client "ssl.truststore.location" (printf "/etc/secrets/%s/%s" (get $volumes .) $tls.ca.key) -}}
{{- end -}}
{{- with $tls.client.secret -}}
  {{- $_ := set $client "ssl.keystore.type" "PEM" -}}
  {{- $_ := set $client "ssl.keystore.certificate.chain" (printf "${dir:/etc/secrets/%s:%s}" (get $volumes .) $tls.client.certificateKey) -}}
  {{- $_ := set $client "ssl.keystore.key" (printf "${dir:/etc/secrets/%s:%s}" (get $volumes .) $tls.client.privateKeyKey) -}}
{{- end -}}

{{- if $sasl.username -}}
  {{- $modules := dict "PLAIN" "plain.PlainLoginModule" "SCRAM-SHA-256" "scram.ScramLoginModule" "SCRAM-SHA-512" "scram.ScramLoginModule" -}}
  {{- $module := get $modules $sasl.mechanism | required "kafka.sasl.username is only for PLAIN and SCRAM" -}}
  {{- $password := printf "${dir:/etc/secrets/%s:%s}" (get $volumes $sasl.secret) $sasl.passwordKey -}}
  {{- $_ := set $client "sasl.jaas.config" (printf "org.apache.kafka.common.security.%s required username=%q password=%q;" $module $sasl.username $password) -}}
{{- else if $sasl.secret -}}
  {{- $_ := set $client "sasl.jaas.config" (printf "${dir:/etc/secrets/%s:%s}" (get $volumes $sasl.secret) $sasl.jaasKey) -}}
{{- end -}}

{{- range $key, $value := .Values.kafka.properties }}{{ $_ := set $client $key $value }}{{ end -}}
{{- toJson $client -}}
{{- end -}}

{{/* The text of worker.properties. */}}
{{- define "lockstep.properties" -}}
{{- $name := include "lockstep.name" . -}}
{{- /* Releases of one name in two namespaces must not become one cluster. No namespace has a dot. */ -}}
{{- $group := .Values.groupId | default (printf "%s.%s" .Release.Namespace $name) -}}
{{- $variables := list "POD_IP" -}}
{{- range .Values.env }}{{ $variables = append $variables (regexQuoteMeta .name) }}{{ end -}}
{{- $all := dict
  "bootstrap.servers" .Values.kafka.bootstrapServers
  "group.id" $group
  "config.storage.topic" (printf "%s-configs" $group)
  "offset.storage.topic" (printf "%s-offsets" $group)
  "status.storage.topic" (printf "%s-status" $group)
  "listeners" (printf "http://:%d" (int .Values.rest.port))
  "rest.advertised.host.name" "${env:POD_IP}"
  "rest.allowed.hosts" (prepend .Values.rest.allowedHosts $name | join ",")
  "file.allowed.paths" "/etc/secrets/connectors"
  "config.providers.env.class" "org.apache.kafka.common.config.provider.EnvVarConfigProvider"
  "config.providers.env.param.allowlist.pattern" (join "|" $variables)
  "config.providers.dir.class" "org.apache.kafka.common.config.provider.DirectoryConfigProvider"
  "config.providers.dir.param.allowed.paths" "/etc/secrets"
-}}
{{- with .Values.metrics.port }}{{ $_ := set $all "metrics.listeners" (printf "http://:%d" (int .)) }}{{ end -}}

{{- $providers := list "env" "dir" -}}
{{- if .Values.providers.secrets -}}
  {{- $providers = append $providers "secrets" -}}
  {{- $_ := set $all "config.providers.secrets.class" "io.strimzi.kafka.KubernetesSecretConfigProvider" -}}
{{- end -}}
{{- if .Values.providers.configMaps -}}
  {{- $providers = append $providers "configmaps" -}}
  {{- $_ := set $all "config.providers.configmaps.class" "io.strimzi.kafka.KubernetesConfigMapConfigProvider" -}}
{{- end -}}

{{- range $key, $value := include "lockstep.client" . | fromJson -}}
  {{- range list "" "consumer." "producer." }}{{ $_ := set $all (print . $key) $value }}{{ end -}}
{{- end -}}
{{- range $key, $value := .Values.config }}{{ $_ := set $all $key $value }}{{ end -}}
{{- $_ := set $all "config.providers" (get $all "config.providers" | nospace | splitList "," | concat $providers | compact | uniq | join ",") -}}

{{- range $key, $value := $all -}}
{{- $text := include "lockstep.text" $value | replace "\\" "\\\\" | replace "\n" "\\n" | replace "\r" "\\r" -}}
{{ $key }}={{ regexReplaceAll "^\\s" $text "\\$0" }}
{{ end -}}
{{- end -}}
