{{- $objects := list }}
{{- if .Values.monitoring.serviceMonitor }}
{{- $objects = concat $objects (include "flavorguard.load" (list . "monitoring/service-monitor.yaml") | fromJsonArray) }}
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- $objects = concat $objects (include "flavorguard.load" (list . "monitoring/alerts.yaml") | fromJsonArray) }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $labels := set (include "flavorguard.labels" . | fromYaml) "grafana_dashboard" "1" }}
{{- $metadata := dict "name" "flavorguard-dashboard" "labels" $labels }}
{{- $data := dict "flavorguard.json" (.Files.Get "files/monitoring/dashboard.json") }}
{{- $objects = append $objects (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $data) }}
{{- end }}
{{- range $objects }}
{{- $_ := mergeOverwrite .metadata (dict "namespace" $.Release.Namespace "labels" ($.Values.monitoring.labels | default dict)) }}
---
{{ toYaml . }}
{{- end }}
