{{- $name := .Values.catalog.namespace }}
{{- if and .Values.catalog.createNamespace (ne $name .Release.Namespace) }}
{{- if not (include "moorage.isForeign" (list . (lookup "v1" "Namespace" "" $name))) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name | quote }}
  annotations:
    {{- include "moorage.keep" . | nindent 4 }}
{{- end }}
{{- end }}
