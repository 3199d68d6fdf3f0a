{{/*
The binding of one admission policy, then the policy as far as its spec.
Takes a dict with root and component.
*/}}
{{- define "pvkeeper.syncPolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "pvkeeper.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "pvkeeper.name" . }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "pvkeeper.clusterMetadata" . | nindent 2 }}
{{- end -}}
