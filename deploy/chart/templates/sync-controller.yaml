{{- if .Values.sync.enabled }}
{{- $args := list (printf "--max-concurrent-syncs=%d" (int .Values.sync.maxConcurrentSyncs)) (printf "--start-timeout=%s" .Values.sync.startTimeout) }}
{{- with .Values.sync.namespaces }}
{{- $args = append $args (printf "--namespaces=%s" (join "," .)) }}
{{- end }}
{{ include "pvkeeper.controller" (dict "root" . "component" "sync" "values" .Values.sync "args" $args) }}
{{- end }}
