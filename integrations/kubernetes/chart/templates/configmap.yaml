apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "weft.labels" . | nindent 4 }}
data:
  arbiter.toml: |
    {{- include "weft.arbiterConfig" . | nindent 4 }}
