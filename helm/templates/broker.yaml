{{- /* `--reuse-values` may bring no `broker` at all. */}}
{{- if (.Values.broker).enabled }}
{{- $broker := .Values.broker }}
{{- $name := print (include "moorage.name" . | trunc 56 | trimSuffix "-") "-broker" }}
{{- /* Its own name keeps it out of the server's Service. UAIs admit pods by moorage.dev/broker. */}}
{{- $selector := dict "app.kubernetes.io/name" "moorage-broker" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (dict "moorage.dev/broker" "true") $selector (include "moorage.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- $hostKey := $broker.hostKeySecret }}

{{- if not $hostKey.name }}
{{- $hostKey = dict "name" $name "key" "host-key" }}
{{- $kept := dig "data" "host-key" "" (lookup "v1" "Secret" .Release.Namespace $name) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- toYaml $metadata | nindent 2 }}
  # Users' known_hosts files outlive the release.
  annotations:
    {{- include "moorage.keep" . | nindent 4 }}
data:
  host-key: {{ $kept | default (genPrivateKey "ed25519" | b64enc) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: {{ $broker.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- omit (include "moorage.pod" . | fromYaml) "serviceAccountName" | toYaml | nindent 6 }}
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
      containers:
        - name: broker
          args: [broker]
          {{- set (include "moorage.image" . | fromYaml) "resources" $broker.resources | toYaml | nindent 10 }}
          env:
            {{- $env := dict
              "MOORAGE_BROKER_API_URL" (include "moorage.innerUrl" .)
              "MOORAGE_BROKER_CLASS" $broker.class
              "MOORAGE_BROKER_HOST" "0.0.0.0"
              "MOORAGE_BROKER_TOKEN_FILE" (print "/etc/moorage/token/" $broker.tokenSecret.key)
              "MOORAGE_BROKER_HOST_KEY_FILE" (print "/etc/moorage/ssh/" $hostKey.key)
            }}
            {{- range $variable, $value := merge (dict) $broker.settings $env }}
            - name: {{ $variable }}
              value: {{ kindIs "string" $value | ternary $value (toRawJson $value) | replace "$" "$$" | quote }}
            {{- end }}
          ports:
            - {name: ssh, containerPort: 30123}
          startupProbe:
            tcpSocket: {port: ssh}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            tcpSocket: {port: ssh}
            periodSeconds: 5
          volumeMounts:
            # For the sockets of forwarded agents.
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /etc/moorage/token, readOnly: true}
            - {name: host-key, mountPath: /etc/moorage/ssh, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 16Mi}
        {{- range $volume, $secret := dict "token" $broker.tokenSecret "host-key" $hostKey }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret.name }}
            items:
              - {key: {{ quote $secret.key }}, path: {{ quote $secret.key }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $broker.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $broker.service.type }}
  {{- if ne $broker.service.type "ClusterIP" }}
  # Failed logins are counted by the client's address, which another node would hide.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: ssh, port: {{ $broker.service.port }}, targetPort: ssh}
{{- end }}
