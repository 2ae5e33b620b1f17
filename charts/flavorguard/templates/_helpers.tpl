{{/*
files/ links to the folders that kustomize installs from, so an object is written once for both.
Names are fixed: the server looks its Secret and registrations up by name, and a cluster needs one release.
*/}}

{{- define "flavorguard.labels" -}}
app.kubernetes.io/name: flavorguard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{/* (list $ PATH): the objects in files/PATH as a JSON list, labelled and moved to the release's namespace. */}}
{{- define "flavorguard.load" -}}
{{- $root := first . }}
{{- $path := print "files/" (last .) }}
{{- $text := $root.Files.Get $path | required (print $path " is missing: check the repository out with symbolic links") }}
{{- $objects := list }}
{{- range regexSplit "(?m)^---\\s*$" $text -1 }}
{{- with fromYaml . }}
{{- $object := toJson . | replace "flavorguard-system" $root.Release.Namespace | fromJson }}
{{- $_ := merge $object.metadata (dict "labels" (include "flavorguard.labels" $root | fromYaml)) }}
{{- $objects = append $objects $object }}
{{- end }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{- define "flavorguard.exempt" -}}
{{- append (.Values.exemptNamespaces | default list) .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* The files that the server reads from its ConfigMap, as JSON. */}}
{{- define "flavorguard.files" -}}
{{- $files := dict }}
{{- range $name, $text := .Values.server.catalogs }}
{{- $_ := set $files (print "catalog-" $name) $text }}
{{- end }}
{{- with .Values.certificates.clientCA }}
{{- $_ := set $files "client-ca.crt" . }}
{{- end }}
{{- toJson $files }}
{{- end }}
