{{- $certificates := .Values.certificates }}
{{- range $path := list "manifests/validating-webhooks.yaml" "manifests/mutating-webhooks.yaml" }}
{{- range include "flavorguard.load" (list $ $path) | fromJsonArray }}
{{- if eq $certificates.mode "certManager" }}
{{- $_ := set .metadata.annotations "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/flavorguard-serving") }}
{{- end }}
{{- range .webhooks }}
{{- $_ := set (first .namespaceSelector.matchExpressions) "values" (include "flavorguard.exempt" $ | fromJsonArray) }}
{{- if eq $certificates.mode "supplied" }}
{{- $_ := set .clientConfig "caBundle" (b64enc $certificates.caBundle) }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
