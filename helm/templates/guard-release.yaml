{{- if include "moorage.guards" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "moorage.name" . | trunc 55 | trimSuffix "-" }}-release
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
  annotations:
    # While the account still has its rights. If this fails, Helm removes nothing.
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      # Without the server's labels, or the Services would send requests here.
      labels:
        {{- omit .Values.podLabels "app.kubernetes.io/name" | toYaml | nindent 8 }}
    spec:
      {{- include "moorage.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: release
          args: [release]
          {{- include "moorage.image" . | nindent 10 }}
{{- end }}
