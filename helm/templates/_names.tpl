{{- define "moorage.name" -}}
{{- $name := contains "moorage" .Release.Name | ternary .Release.Name (print .Release.Name "-moorage") -}}
{{- $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "moorage.labels" -}}
{{ include "moorage.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "moorage.metadata" -}}
name: {{ include "moorage.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "moorage.labels" . | nindent 2 }}
{{- end -}}

{{/* Where pods reach the API. */}}
{{- define "moorage.innerUrl" -}}
http://{{ include "moorage.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end -}}
