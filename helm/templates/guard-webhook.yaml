{{- /* The certificate is here too, since one that is generated is known to one template only. */}}
{{- if include "moorage.guards" . }}
{{- $guard := .Values.guard }}
{{- if eq (int $guard.port) (int .Values.port) }}{{ fail "guard.port and port must differ." }}{{ end }}
{{- $name := include "moorage.guardName" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $days := 3650 }}
{{- $caBundle := b64enc $guard.certificate.authority }}
{{- $configuration := include "moorage.guardManifest" (list . "webhook.yaml") | fromYaml }}
{{- with $configuration.Error }}{{ fail (print "manifests/webhook.yaml: " .) }}{{ end }}
{{- $_ := set $configuration.metadata "labels" (include "moorage.labels" . | fromYaml) }}

{{- if $guard.certificate.certManager }}
{{- $_ := set $configuration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print .Release.Namespace "/" $name)) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "moorage.guardMetadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "moorage.guardMetadata" . | nindent 2 }}
spec:
  issuerRef: {name: {{ $name }}}
  secretName: {{ include "moorage.guardSecret" . }}
  dnsNames: [{{ $host }}]
  duration: {{ mul $days 24 }}h

{{- else if not $guard.certificate.secret }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- $made := genSelfSignedCert $name nil (list $host) $days }}
  {{- $data = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $caBundle = get $data "tls.crt" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "moorage.guardMetadata" . | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- range $configuration.webhooks }}
  {{- $path := print "/" (splitList "." .name | first) }}
  {{- $service := dict "namespace" $.Release.Namespace "name" $name "port" $guard.port "path" $path }}
  {{- $_ := set . "clientConfig" (dict "service" $service) }}
  {{- if $caBundle }}{{ $_ := set .clientConfig "caBundle" $caBundle }}{{ end }}
{{- end }}
---
{{ toYaml $configuration }}
{{- end }}
