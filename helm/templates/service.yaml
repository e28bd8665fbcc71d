apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
{{- if include "moorage.guards" . }}
---
# Apart from the other, which may be open to the outside.
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.guardMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
  ports:
    - name: guard
      port: {{ .Values.guard.port }}
      targetPort: guard
{{- end }}
