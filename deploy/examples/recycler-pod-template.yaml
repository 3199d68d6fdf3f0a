# A template for kube-controller-manager's built-in recycler: see docs/scrub.md.
apiVersion: v1
kind: Pod
metadata:
  name: pv-recycler
  namespace: default
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  volumes:
    - name: vol
      hostPath: {path: /replaced-by-the-recycler}
  containers:
    - name: pv-recycler
      image: pvkeeper:dev # Yours goes here.
      args: [scrub, /scrub]
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        # Root, to become each owner in turn. Where root is not squashed,
        # add DAC_OVERRIDE and FOWNER, and one pass does it all.
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [SETUID, SETGID]}
      volumeMounts:
        - {name: vol, mountPath: /scrub}
