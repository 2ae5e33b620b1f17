{{- $paths := list "manifests/cluster-role.yaml" "manifests/rbac.yaml" "manifests/service.yaml" "manifests/disruption-budget.yaml" }}
{{- if eq .Values.certificates.mode "certManager" }}
{{- $paths = append $paths "cert-manager/certificates.yaml" }}
{{- end }}
{{- range $path := $paths }}
{{- range include "flavorguard.load" (list $ $path) | fromJsonArray }}
{{- /* Only a server that issues its own certificate may write a Secret and the registrations. */}}
{{- if or (eq $.Values.certificates.mode "managed") (ne .metadata.name "flavorguard-certificates") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
