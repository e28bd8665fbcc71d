{{/* What the migration and the server have in common. */}}
{{- define "moorage.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  {{- include "moorage.env" . | trim | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - name: tmp
    mountPath: /tmp
  {{- if .Values.database.sqliteClaim }}
  - name: database
    mountPath: /var/lib/moorage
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
  "MOORAGE_KEYCLOAK_URL" .Values.keycloak.url
  "MOORAGE_KEYCLOAK_PUBLIC_URL" .Values.keycloak.publicUrl
  "MOORAGE_KEYCLOAK_REALM" .Values.keycloak.realm
  "MOORAGE_KEYCLOAK_CLIENT_ID" .Values.keycloak.clientId
-}}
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
