{{- /* Helm never upgrades what is in a chart's crds folder, so these are templates. */}}
{{- if .Values.crds.install }}
{{- range include "moorage.definitions" . | fromJsonArray }}
{{- if .theirs }}
  {{- $version := (first .ours.spec.versions).name }}
  {{- $served := list }}
  {{- range .theirs.spec.versions }}{{ if .served }}{{ $served = append $served .name }}{{ end }}{{ end }}
  {{- if not (and (has $version $served) (eq .theirs.spec.scope .ours.spec.scope)) }}
    {{- fail (printf "The cluster's own %s cannot be used: Moorage needs it to serve %s, with the scope %s." .ours.metadata.name $version .ours.spec.scope) }}
  {{- end }}
{{- else }}
  {{- $marks := dict "labels" (include "moorage.labels" $ | fromYaml) "annotations" (include "moorage.keep" $ | fromYaml) }}
---
{{ merge .ours (dict "metadata" $marks) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
