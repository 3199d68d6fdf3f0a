#!/usr/bin/env bash
# Writes install.yaml from the chart. `make generate` runs it.
set -euo pipefail
cd "$(dirname "$0")"

# The uninstall hook is left out: kubectl would run it at once.
objects=$(helm template pvkeeper chart --namespace pvkeeper-system --no-hooks --kube-version 1.34.0 \
	--set image.repository=pvkeeper --set image.tag=dev)
cat >install.yaml <<END
# Generated from the chart by \`make generate\`; do not edit. Set the image in kustomization.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: pvkeeper-system
$(grep -vE '^(# Source: .*| *)$' <<<"$objects")
END
