{{- with include "flavorguard.files" . | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: flavorguard-files
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "flavorguard.labels" $ | nindent 4 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
