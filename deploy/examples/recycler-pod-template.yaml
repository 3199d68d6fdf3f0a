# Makes pvkeeper the command of Kubernetes' built-in recycler, with no controller to install.
# Give this file to kube-controller-manager as --pv-recycler-pod-template-filepath-nfs or -hostpath.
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
      hostPath: {path: /replaced-by-the-volume}
  containers:
    - name: pv-recycler
      image: pvkeeper:dev
      args: [scrub, /scrub]
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        # Root is squashed on NFS, so it needs to take each owner's identity.
        runAsUser: 0
        capabilities: {drop: [ALL], add: [SETUID, SETGID]}
      volumeMounts:
        - {name: vol, mountPath: /scrub}
