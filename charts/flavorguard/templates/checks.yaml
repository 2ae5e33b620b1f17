{{- /* Mistakes that span several values, for which the schema's messages would not name the fix. */}}
{{- with .Values.certificates }}
{{- if and (eq .mode "supplied") (not (and .secretName .caBundle)) }}
{{- fail "certificates.mode=supplied needs certificates.secretName and --set-file certificates.caBundle=ca.crt" }}
{{- end }}
{{- if and (ne .mode "supplied") (or .secretName .caBundle) }}
{{- fail "certificates.secretName and certificates.caBundle are used only with certificates.mode=supplied" }}
{{- end }}
{{- if and (ne .mode "managed") .extraNames }}
{{- fail "certificates.extraNames is used only with certificates.mode=managed" }}
{{- end }}
{{- if contains "PRIVATE KEY" (print .caBundle .clientCA) }}
{{- fail "certificates.caBundle or certificates.clientCA holds a private key, which would be published: give only certificates" }}
{{- end }}
{{- end }}
{{- if eq (int .Values.server.httpsPort) (int .Values.server.opsPort) }}
{{- fail "server.httpsPort and server.opsPort must differ" }}
{{- end }}
