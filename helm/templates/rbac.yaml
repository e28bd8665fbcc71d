apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $namespaces := dict "catalog" .Values.catalog.namespace "quota" "kube-system" "cluster" "" }}
{{- range $place, $rules := include "moorage.manifest" (list . "rules.yaml") | fromYaml }}
{{- if not (hasKey $namespaces $place) }}
  {{- fail (printf "manifests/rules.yaml: the chart knows no place %q for %v" $place $rules) }}
{{- end }}
{{- $namespace := get $namespaces $place }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- /* These lie outside the release's namespace, so their names include it. */}}
{{- $name := printf "%s:%s:%s" $.Release.Namespace (include "moorage.name" $) $place }}
{{- $metadata := dict "name" $name "labels" (include "moorage.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "moorage.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
