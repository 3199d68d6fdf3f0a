# For both modules: the linter finds this file from test/ as well.
version: "2"

run:
  timeout: 30m
  relative-path-mode: cfg

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pvkeeper/pvkeeper]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: dot-imports
        - name: early-return
        - name: error-naming
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    depguard:
      # Each package names those of ours that it may import. internal/cli may import all.
      # internal/text, internal/syncreport and internal/workerpod are vocabulary that many share.
      rules:
        recycler:
          files: ["${base-path}/recycler/**"]
          list-mode: lax
          deny:
            - &ours {pkg: github.com/pvkeeper/pvkeeper, desc: "imports go one way: see docs/development.md"}
          allow:
            - github.com/pvkeeper/pvkeeper/recycler
            - github.com/pvkeeper/pvkeeper/internal/recycle
            - github.com/pvkeeper/pvkeeper/jobs
            - github.com/pvkeeper/pvkeeper/internal/rounds
            - github.com/pvkeeper/pvkeeper/internal/schedule
            - &text github.com/pvkeeper/pvkeeper/internal/text
            - &slots github.com/pvkeeper/pvkeeper/internal/slots
            - &workerpod github.com/pvkeeper/pvkeeper/internal/workerpod
        recycle:
          files: ["${base-path}/internal/recycle/**"]
          list-mode: lax
          deny: [*ours]
          allow:
            - github.com/pvkeeper/pvkeeper/jobs
            - github.com/pvkeeper/pvkeeper/internal/diagnose
            - github.com/pvkeeper/pvkeeper/internal/rounds
            - github.com/pvkeeper/pvkeeper/internal/schedule
            - *text
        contentsync:
          files: ["${base-path}/internal/contentsync/**"]
          list-mode: lax
          deny: [*ours]
          allow:
            - github.com/pvkeeper/pvkeeper/internal/contentsync
            - github.com/pvkeeper/pvkeeper/internal/diagnose
            - github.com/pvkeeper/pvkeeper/jobs
            - github.com/pvkeeper/pvkeeper/syncer
            - github.com/pvkeeper/pvkeeper/internal/schedule
            - *slots
            - &syncreport github.com/pvkeeper/pvkeeper/internal/syncreport
            - *text
            - *workerpod
        jobs:
          files: ["${base-path}/jobs/**"]
          list-mode: lax
          deny: [*ours]
          allow: [github.com/pvkeeper/pvkeeper/jobs, github.com/pvkeeper/pvkeeper/internal/diagnose, *text, *workerpod]
        remedy:
          files: ["${base-path}/internal/remedy/**"]
          list-mode: lax
          deny: [*ours]
          allow: [github.com/pvkeeper/pvkeeper/internal/remedy, github.com/pvkeeper/pvkeeper/internal/diagnose, *text, *workerpod]
        diagnose:
          files: ["${base-path}/internal/diagnose/**"]
          list-mode: lax
          deny: [*ours]
          allow: [github.com/pvkeeper/pvkeeper/internal/diagnose, *text, *workerpod]
        scrubbing:
          files: ["${base-path}/internal/rounds/**", "${base-path}/scrubber/**"]
          list-mode: lax
          deny:
            - *ours
            - {pkg: k8s.io, desc: a scrub knows no Kubernetes}
            - {pkg: sigs.k8s.io, desc: a scrub knows no Kubernetes}
          # The compiler keeps scrubber from importing rounds, which imports it.
          allow: [github.com/pvkeeper/pvkeeper/internal/rounds, github.com/pvkeeper/pvkeeper/scrubber, *text]
        syncer:
          files: ["${base-path}/syncer/**"]
          list-mode: lax
          deny:
            - *ours
            - {pkg: k8s.io/client-go, desc: a sync knows no Kubernetes client}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: a sync knows no Kubernetes client}
          allow: [github.com/pvkeeper/pvkeeper/syncer, *syncreport, *text]
        leaves:
          files: ["${base-path}/internal/{schedule,slots,syncreport,text,workerpod}/**", "!$test"]
          list-mode: lax
          deny: [*ours]
          allow: [*text]
