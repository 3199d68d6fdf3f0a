{{/* The recycler's flags, as a YAML list. */}}
{{- define "pvkeeper.recyclerArgs" -}}
{{- $defaults := .Values.recycler.defaults -}}
{{- $pods := .Values.recycler.scrubPods -}}
{{- $options := pick $pods "resources" "tolerations" "nodeSelector" "priorityClassName" "pressurePriorityClassName" "seLinuxLevel" -}}
{{- $_ := set $options "imagePullSecrets" .Values.imagePullSecrets -}}
{{- $_ = set $options "serviceAccountName" (include "pvkeeper.name" (dict "root" . "component" "scrub")) -}}
{{- /* A values file makes a float of a number, which would print as 1e+09. */ -}}
{{- $runAs := ternary (int64 $defaults.runAs) $defaults.runAs (kindIs "float64" $defaults.runAs) -}}
{{- list
  (printf "--default=run-as=%v" $runAs)
  (printf "--default=grace=%s" $defaults.grace)
  (printf "--default=schedule=%s" ($defaults.schedule | default ""))
  (printf "--default=exclude=%s" ($defaults.exclude | default ""))
  (printf "--default=root-mode=%s" ($defaults.rootMode | default ""))
  (printf "--max-concurrent-scrubs=%d" (int64 .Values.recycler.maxConcurrentScrubs))
  (printf "--allow-root=%t" $pods.allowRoot)
  (printf "--min-uid=%d" (int64 $pods.allowedUIDs.min))
  (printf "--max-uid=%d" (int64 $pods.allowedUIDs.max))
  (printf "--start-timeout=%s" $pods.startTimeout)
  (printf "--scrub-pods=%s" (toJson $options))
  | toYaml -}}
{{- end -}}
