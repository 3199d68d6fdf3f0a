{{- if and .Values.recycler.enabled .Values.admissionPolicies.enabled }}
{{- $policy := dict "root" . "component" "borrowed-volumes" }}
# During a scrub, a cleared claimRef would give a tenant the dirty volume, and
# a repointed one would let the scrub delete a rescuer's files.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "pvkeeper.clusterMetadata" $policy | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [persistentvolumes]}
  matchConditions:
    - name: borrowed
      expression: "'pvkeeper.io/borrowed' in oldObject.metadata.?finalizers.orValue([])"
    - name: not-the-recycler
      expression: request.userInfo.username != '{{ include "pvkeeper.username" (dict "root" . "component" "recycler") }}'
  validations:
    - expression: >-
        object.spec.?claimRef == oldObject.spec.?claimRef &&
        object.spec.persistentVolumeReclaimPolicy in [string(oldObject.spec.persistentVolumeReclaimPolicy), 'Retain'] &&
        object.metadata.?annotations[?'pvkeeper.io/release'] == oldObject.metadata.?annotations[?'pvkeeper.io/release']
      messageExpression: >-
        'pvkeeper is scrubbing this volume, so its claimRef, reclaim policy and record are frozen. ' +
        'To stop the scrub: pvkeeper recycle --cancel ' + object.metadata.name
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "pvkeeper.clusterMetadata" $policy | nindent 2 }}
spec:
  policyName: {{ include "pvkeeper.name" $policy }}
  validationActions: [Deny]
{{- end }}
