{{- $paths := list "manifests/cluster-role.yaml" "manifests/rbac.yaml" "manifests/service.yaml" "manifests/disruption-budget.yaml" }}
{{- if eq .Values.certificates.mode "certManager" }}
{{- $paths = append $paths "cert-manager/certificates.yaml" }}
{{- end }}
{{- if .Values.server.watchPods }}
{{- $paths = append $paths "manifests/watch-pods/rbac.yaml" }}
{{- end }}
{{- range $path := $paths }}
{{- range include "flavorguard.load" (list $ $path) | fromJsonArray }}
{{- /* The one ConfigMap that the server may read is the one that it is told to. */}}
{{- range .rules }}
{{- if and $.Values.server.kueueConfig (has "configmaps" .resources) }}
{{- $_ := set . "resourceNames" (list (base $.Values.server.kueueConfig)) }}
{{- end }}
{{- end }}
{{- /* Only a server that issues its own certificate may write a Secret and the registrations. */}}
{{- if or (eq $.Values.certificates.mode "managed") (ne .metadata.name "flavorguard-certificates") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
