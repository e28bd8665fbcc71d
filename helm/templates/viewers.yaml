{{- $role := include "moorage.manifest" (list . "viewers.yaml") | fromYaml }}
{{- $name := printf "%s:%s:viewers" .Release.Namespace (include "moorage.name" .) }}
{{- $metadata := dict "name" $name "labels" (include "moorage.labels" . | fromYaml) }}
{{ mergeOverwrite $role (dict "metadata" $metadata) | toYaml }}
