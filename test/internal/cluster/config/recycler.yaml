# Kubernetes' built-in recycler with its own command, as root but without
# root's powers, which is how an NFS server with root_squash sees it.
apiVersion: v1
kind: Pod
metadata:
  name: pv-recycler
  namespace: default
spec:
  restartPolicy: Never
  volumes:
    - name: vol
      hostPath: {path: /replaced}
  containers:
    - name: pv-recycler
      image: localhost/busybox:test
      command: [/bin/sh, -c, 'test -e /scrub && /bin/find /scrub -mindepth 1 -delete && test -z "$(ls -A /scrub)" || exit 1']
      securityContext:
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: vol, mountPath: /scrub}
