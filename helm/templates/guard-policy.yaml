{{- if include "moorage.guards" . }}
{{- range regexSplit "(?m)^---\\s*$" (include "moorage.guardManifest" (list . "policy.yaml")) -1 }}
  {{- $manifest := fromYaml . }}
  {{- with $manifest.Error }}{{ fail (print "manifests/policy.yaml: " .) }}{{ end }}
  {{- $_ := set $manifest.metadata "labels" (include "moorage.labels" $ | fromYaml) }}
---
{{ toYaml $manifest }}
{{- end }}
{{- end }}
