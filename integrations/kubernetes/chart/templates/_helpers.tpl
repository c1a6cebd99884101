{{- define "weft.selector" -}}
app.kubernetes.io/name: weft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weft.labels" -}}
{{ include "weft.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "weft.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "weft.tag" .) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Helm reads a number in a file as a float, and would print a long one with an exponent. */}}
{{- define "weft.tag" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end }}

{{/* The value may be a string, a number or a list of numbers. */}}
{{- define "weft.reservedCpus" -}}
{{ join "," .Values.arbiter.reservedCpus | nospace }}
{{- end }}

{{/* The user of the metrics container. The arbiter lets it read the status, so it must be nobody's on the node. */}}
{{- define "weft.metricsUser" -}}
1947000
{{- end }}

{{- define "weft.arbiterConfig" -}}
version = 1
{{- with include "weft.reservedCpus" . }}
reserved_cpus = {{ quote . }}
{{- end }}
release_timeout_ms = {{ int .Values.arbiter.releaseTimeoutMs }}
return_delay_ms = {{ int .Values.arbiter.returnDelayMs }}
steer_interrupts = {{ .Values.arbiter.steerInterrupts | default false }}
monitor_users = [{{ if .Values.metrics.enabled }}{{ include "weft.metricsUser" . }}{{ end }}]

# Cores go only to pods that asked the scheduler for them.
[containers]
max_cores = 0
{{- end }}
