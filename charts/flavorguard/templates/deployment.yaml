{{- $deployment := include "flavorguard.load" (list . "manifests/deployment.yaml") | fromJsonArray | first }}
{{- $template := $deployment.spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}
{{- $server := .Values.server }}
{{- $certificates := .Values.certificates }}

{{- /* The server's flags, and the volumes that they name. */}}
{{- $args := list "serve" (printf "--listen=0.0.0.0:%d" (int $server.httpsPort)) (printf "--ops-listen=0.0.0.0:%d" (int $server.opsPort)) }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- if ne $certificates.mode "managed" }}
{{- $args = concat $args (list "--tls-cert=/tls/tls.crt" "--tls-key=/tls/tls.key") }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" ($certificates.secretName | default "flavorguard-serving"))) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/tls" "readOnly" true) }}
{{- end }}
{{- range $flag, $value := dict "platform" $server.platform "kueue-config" $server.kueueConfig "log-level" $server.logLevel "max-review-size" $server.maxReviewSize }}
{{- with $value }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- range $flag, $values := dict "accelerator-resource" $server.acceleratorResources "multikueue-user" $server.multikueueUsers "tls-san" $certificates.extraNames }}
{{- range $values }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- if $server.watchPods }}{{ $args = append $args "--watch-pods" }}{{ end }}
{{- if not (kindIs "invalid" $server.shutdownDelaySeconds) }}
{{- $args = append $args (printf "--shutdown-delay=%d" (int $server.shutdownDelaySeconds)) }}
{{- /* The server drains for up to 20 seconds after the delay. */}}
{{- $_ := set $pod "terminationGracePeriodSeconds" (add $server.shutdownDelaySeconds 25) }}
{{- end }}
{{- with include "flavorguard.files" . | fromJson }}
{{- range keys . | sortAlpha }}
{{- $args = append $args (printf "--%s=/config/%s" (hasPrefix "catalog-" . | ternary "catalog" "client-ca") .) }}
{{- end }}
{{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" "flavorguard-files")) }}
{{- $mounts = append $mounts (dict "name" "config" "mountPath" "/config" "readOnly" true) }}
{{- /* Catalogs are read at start-up, so a change has to replace the Pods. */}}
{{- $_ := set $template.metadata "annotations" (dict "checksum/files" (toJson . | sha256sum)) }}
{{- end }}

{{- $_ := set $deployment.spec "replicas" .Values.replicas }}
{{- $_ := set $container "args" $args }}
{{- $_ := set $container "image" (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion)) }}
{{- $_ := set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ := set $container "resources" .Values.resources }}
{{- with $mounts }}{{ $_ := set $container "volumeMounts" . }}{{ end }}
{{- range $container.ports }}
{{- $_ := set . "containerPort" (get $server (print .name "Port")) }}
{{- end }}
{{- $_ := set $pod "securityContext" .Values.podSecurityContext }}
{{- $_ := set $pod "nodeSelector" .Values.nodeSelector }}
{{- $_ := mergeOverwrite $pod.affinity (.Values.affinity | default dict) }}
{{- range $field, $value := set (pick .Values "imagePullSecrets" "tolerations" "priorityClassName") "volumes" $volumes }}
{{- with $value }}{{ $_ := set $pod $field . }}{{ end }}
{{- end }}
{{- range $field, $value := dict "labels" .Values.podLabels "annotations" .Values.podAnnotations }}
{{- with $value }}{{ $_ := merge $template.metadata (dict $field .) }}{{ end }}
{{- end }}
{{ toYaml $deployment }}

{{- /*
When the cluster refuses the Deployment, as Kueue's webhook does while Kueue is starting, Helm still goes on to create
our webhooks, which then refuse every queued workload. A copy without pods is therefore tried before anything is installed.
*/}}
{{- $trial := deepCopy $deployment }}
{{- $labels := dict "app.kubernetes.io/name" "flavorguard-install-check" }}
{{- $_ := set $trial.metadata "name" "flavorguard-install-check" }}
{{- $_ := set $trial.metadata "annotations" (dict "helm.sh/hook" "pre-install" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
{{- $_ := set $trial.spec "replicas" 0 }}
{{- $_ := mergeOverwrite $trial.metadata.labels $labels }}
{{- $_ := mergeOverwrite $trial.spec.selector.matchLabels $labels }}
{{- $_ := mergeOverwrite $trial.spec.template.metadata.labels $labels }}
---
{{ toYaml $trial }}
