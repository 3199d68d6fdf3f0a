# Installs pvkeeper without Helm. Copy this file and install.yaml, name your
# image below, and run: kubectl apply -k DIRECTORY
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [install.yaml]

images:
  - name: pvkeeper
    newName: pvkeeper
    newTag: dev

# The image also stands in the controllers' flags, for their worker pods, and in an admission policy.
replacements:
  - source:
      kind: Deployment
      name: pvkeeper-sync
      fieldPath: spec.template.spec.containers.0.image
    targets:
      - select: {kind: Deployment, labelSelector: app.kubernetes.io/name=pvkeeper}
        fieldPaths: [spec.template.spec.containers.0.args.2]
        options: {delimiter: "=", index: 1}
      - select: {kind: ValidatingAdmissionPolicy, name: pvkeeper-sync-pods}
        fieldPaths: ["spec.variables.[name=image].expression"]
        options: {delimiter: '"', index: 1}
