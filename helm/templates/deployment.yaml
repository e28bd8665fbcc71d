apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.database.sqliteClaim }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "moorage.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- if .Values.metrics.scrapeAnnotations }}
        {{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.port)) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "moorage.pod" . | nindent 6 }}
      # The drain, 10 s for open requests, and time to finish changes and hand over the lead.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      initContainers:
        # Here no probe cuts a migration short, and one that fails stops the rollout.
        - name: migrate
          args: [migrate]
          {{- include "moorage.container" . | nindent 10 }}
      containers:
        - name: server
          args: [serve]
          {{- include "moorage.container" . | nindent 10 }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
            {{- if include "moorage.guards" . }}
            - name: guard
              containerPort: {{ .Values.guard.port }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- with .Values.database.sqliteClaim }}
        - name: database
          persistentVolumeClaim:
            claimName: {{ quote . }}
        {{- end }}
        {{- if include "moorage.guards" . }}
        - name: guard-certificate
          secret:
            secretName: {{ include "moorage.guardSecret" . | quote }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "moorage.selector" . | nindent 20 }}
      {{- end }}
