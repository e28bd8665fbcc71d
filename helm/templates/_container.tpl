{{/* What all containers have in common. */}}
{{- define "moorage.image" -}}
{{- with .Values.image -}}
image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end -}}

{{/* What all pods have in common. */}}
{{- define "moorage.pod" -}}
serviceAccountName: {{ include "moorage.name" . }}
# The link to a Service named moorage would set MOORAGE_PORT to a URL.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What the migration and the server have in common. */}}
{{- define "moorage.container" -}}
{{ include "moorage.image" . }}
env:
  {{- include "moorage.env" . | trim | nindent 2 }}
volumeMounts:
  - name: tmp
    mountPath: /tmp
  {{- if .Values.database.sqliteClaim }}
  - name: database
    mountPath: /var/lib/moorage
  {{- end }}
  {{- if include "moorage.guards" . }}
  - name: guard-certificate
    mountPath: /etc/moorage/guard
    readOnly: true
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "moorage.env" -}}
{{- $plain := dict
  "MOORAGE_HOST" "0.0.0.0"
  "MOORAGE_PORT" .Values.port
  "MOORAGE_PUBLIC_URL" (trimSuffix "/" .Values.publicUrl)
  "MOORAGE_DRAIN_SECONDS" .Values.drainSeconds
  "MOORAGE_OWN_NAMESPACE" .Release.Namespace
  "MOORAGE_CATALOG_NAMESPACE" .Values.catalog.namespace
  "MOORAGE_UAI_API_URL" (include "moorage.innerUrl" .)
  "MOORAGE_KEYCLOAK_URL" .Values.keycloak.url
  "MOORAGE_KEYCLOAK_PUBLIC_URL" .Values.keycloak.publicUrl
  "MOORAGE_KEYCLOAK_REALM" .Values.keycloak.realm
  "MOORAGE_KEYCLOAK_CLIENT_ID" .Values.keycloak.clientId
  "MOORAGE_POD_GROUPS" (.Values.podGroups).kind
  "MOORAGE_POD_GROUP_SCHEDULER" (.Values.podGroups).scheduler
-}}
{{- if include "moorage.guards" . }}
  {{- $_ := set $plain "MOORAGE_GUARD_PORT" .Values.guard.port }}
  {{- $_ := set $plain "MOORAGE_GUARD_CERTIFICATE" "/etc/moorage/guard/tls.crt" }}
  {{- $_ := set $plain "MOORAGE_GUARD_KEY" "/etc/moorage/guard/tls.key" }}
{{- end }}
{{- range $name, $value := .Values.settings }}{{ $_ := set $plain $name $value }}{{ end }}
{{- $secret := merge (dict "MOORAGE_KEYCLOAK_CLIENT_SECRET" .Values.keycloak.clientSecret) .Values.secretSettings }}
{{- if .Values.database.sqliteClaim }}
  {{- $_ := set $plain "MOORAGE_DATABASE_URL" "sqlite:////var/lib/moorage/moorage.db" }}
{{- else }}
  {{- $_ := set $secret "MOORAGE_DATABASE_URL" .Values.database.urlSecret }}
{{- end }}
{{- range $name, $value := $plain }}
{{- if hasKey $secret $name }}{{ fail (print $name " is in both settings and secretSettings.") }}{{ end }}
{{- /* JSON also keeps a million from being written as 1e+06. */}}
{{- $text := kindIs "string" $value | ternary $value (toRawJson $value) }}
{{- if and $text (not (kindIs "invalid" $value)) }}
- name: {{ $name }}
  {{- /* The kubelet expands $(NAME) and $$. */}}
  value: {{ replace "$" "$$" $text | quote }}
{{- end }}
{{- end }}
{{- range $name, $reference := $secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      {{- toYaml $reference | nindent 6 }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}
