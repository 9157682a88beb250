version: "2"

run:
  timeout: 10m
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling] # Close, Flush, Remove and printing

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming

    # The layers, lowest first. A package may import this module's lower layers only; tests may also reach upward.
    # internal/demo and cmd are on top. No layer can import a new package until it is listed here.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/units/*.go", "${base-path}/internal/yamlfile/*.go", "${base-path}/internal/subject/*.go", "${base-path}/internal/keyed/*.go", "${base-path}/examples/*.go"]
          deny: &module
            - pkg: github.com/cepd/cepd
              desc: a package imports only the lower layers that .golangci.yml lists
        data:
          list-mode: lax
          files: ["!$test", "${base-path}/pattern/*.go", "${base-path}/internal/event/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
        conditions:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/cond/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
        matching:
          list-mode: lax
          files: ["!$test", "${base-path}/nfa/*.go", "${base-path}/buffer/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
        engine:
          list-mode: lax
          files: ["!$test", "${base-path}/engine/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
            - github.com/cepd/cepd/nfa
            - github.com/cepd/cepd/buffer
        loading:
          list-mode: lax
          files: ["!$test", "${base-path}/rules/*.go", "${base-path}/internal/input/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
            - github.com/cepd/cepd/nfa
            - github.com/cepd/cepd/buffer
            - github.com/cepd/cepd/engine
        settings:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/config/*.go", "${base-path}/internal/replay/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
            - github.com/cepd/cepd/nfa
            - github.com/cepd/cepd/buffer
            - github.com/cepd/cepd/engine
            - github.com/cepd/cepd/rules
            - github.com/cepd/cepd/internal/input
        network:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/natsio/*.go", "${base-path}/api/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
            - github.com/cepd/cepd/nfa
            - github.com/cepd/cepd/buffer
            - github.com/cepd/cepd/engine
            - github.com/cepd/cepd/rules
            - github.com/cepd/cepd/internal/input
            - github.com/cepd/cepd/internal/config
            - github.com/cepd/cepd/internal/replay
        daemon:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/daemon/*.go"]
          deny: *module
          allow:
            - github.com/cepd/cepd/internal/units
            - github.com/cepd/cepd/internal/yamlfile
            - github.com/cepd/cepd/internal/subject
            - github.com/cepd/cepd/internal/keyed
            - github.com/cepd/cepd/pattern
            - github.com/cepd/cepd/internal/event
            - github.com/cepd/cepd/internal/cond
            - github.com/cepd/cepd/nfa
            - github.com/cepd/cepd/buffer
            - github.com/cepd/cepd/engine
            - github.com/cepd/cepd/rules
            - github.com/cepd/cepd/internal/input
            - github.com/cepd/cepd/internal/config
            - github.com/cepd/cepd/internal/replay
            - github.com/cepd/cepd/internal/natsio
            - github.com/cepd/cepd/api
