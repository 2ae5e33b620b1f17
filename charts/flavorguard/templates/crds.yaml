{{- if .Values.crds.install }}
{{- range $name := (.Files.Get "files/crds/kustomization.yaml" | fromYaml).resources }}
{{- range include "flavorguard.load" (list $ (print "crds/" $name)) | fromJsonArray }}
{{- /* Deleting a CRD would delete every policy with it. */}}
{{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
