{{/* For what holds users' data, and so must outlive the release. */}}
{{- define "moorage.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end -}}

{{/* Given the context and what `lookup` found: not empty if that exists, and is not this release's. */}}
{{- define "moorage.isForeign" -}}
{{- $release := (first .).Release -}}
{{- with last . -}}
  {{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . -}}
  {{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . -}}
  {{- if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* A JSON list of each definition in crds.yaml as `ours`, with `theirs` if a foreign one is to stay. */}}
{{- define "moorage.definitions" -}}
{{- $all := list -}}
{{- range regexSplit "(?m)^---\\s*$" (include "moorage.manifest" (list . "crds.yaml")) -1 -}}
  {{- with fromYaml . -}}
    {{- if .Error }}{{ fail (print "manifests/crds.yaml: " .Error) }}{{ end -}}
    {{- $found := lookup .apiVersion .kind "" .metadata.name -}}
    {{- $stays := and (include "moorage.isForeign" (list $ $found)) (not $.Values.crds.takeOver) -}}
    {{- $all = append $all (dict "ours" . "theirs" (and $stays $found)) -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{- define "moorage.manifest" -}}
{{- $problem := "The chart's folder manifests must be a link to, or a copy of, graphql_api/install/manifests." -}}
{{- (first .).Files.Get (print "manifests/" (last .)) | required $problem -}}
{{- end -}}
