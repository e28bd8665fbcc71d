{{/* Not empty if this release has the guard. `--reuse-values` may bring no `guard` at all. */}}
{{- define "moorage.guards" -}}
{{- if and (.Values.guard).enabled (not (include "moorage.guardObstacle" .)) }}true{{ end -}}
{{- end -}}

{{/* Why it cannot have one. Two guards would each hold the other's pods. */}}
{{- define "moorage.guardObstacle" -}}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version -}}
  it needs Kubernetes 1.30 or later
{{- else if include "moorage.isForeign" (list . (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "moorage-work")) -}}
  another Moorage guards this cluster
{{- end -}}
{{- end -}}

{{- define "moorage.guardName" -}}
{{ include "moorage.name" . | trunc 55 | trimSuffix "-" }}-guard
{{- end -}}

{{- define "moorage.guardMetadata" -}}
{{ merge (dict "name" (include "moorage.guardName" .)) (include "moorage.metadata" . | fromYaml) | toYaml }}
{{- end -}}

{{- define "moorage.guardSecret" -}}
{{- with .Values.guard.certificate -}}
{{ .secret | default (print (include "moorage.guardName" $) (ternary "-issued" "" .certManager)) }}
{{- end -}}
{{- end -}}

{{/* Given the context and the name of a manifest: its text, with the placeholders replaced. */}}
{{- define "moorage.guardManifest" -}}
{{- $ := first . -}}
{{- $operators := $.Values.guard.operators -}}
{{- range include "moorage.manifest" (list $ "operators.yaml") | fromYamlArray -}}
  {{- if or $.Values.guard.usualOperators (regexMatch "^system:(serviceaccount:)?kube-" .) -}}
    {{- $operators = append $operators . -}}
  {{- end -}}
{{- end -}}
{{- include "moorage.manifest" .
  | replace "${MOORAGE_USER}" (printf "system:serviceaccount:%s:%s" $.Release.Namespace (include "moorage.name" $))
  | replace "${OWN_NAMESPACE}" $.Release.Namespace
  | replace "${OPERATORS}" (toJson $operators) -}}
{{- end -}}
