{{- if dig "uai" "install" true .Values.AsMap }}
{{- range regexSplit "(?m)^---\\s*$" (include "moorage.manifest" (list . "uai.yaml")) -1 }}
{{- with fromYaml . }}
{{- $isTaken := and (eq .kind "Namespace") (has .metadata.name (list $.Release.Namespace $.Values.catalog.namespace)) }}
{{- if not (or $isTaken (include "moorage.isForeign" (list $ (lookup .apiVersion .kind "" .metadata.name)))) }}
---
{{ merge . (dict "metadata" (dict "annotations" (include "moorage.keep" $ | fromYaml))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
