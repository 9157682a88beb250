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
    - forbidigo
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
    rules:
      - {linters: [forbidigo], path: '_test\.go$|^internal/nats/(connection|embedded|natstest)/'}

  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: '^jetstream\.\w+\.((Create|CreateOrUpdate|Update)(Stream|KeyValue|ObjectStore|Consumer)|OrderedConsumer|Watch\w*|ListStreams)$'
          msg: use the package connection, which keeps streams and consumers within the limits of the NATS account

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

    # The layers of docs/architecture.md. Each rule keeps a layer from all the layers below it. Tests may also reach upward.
    depguard:
      rules:
        io:
          files: ["!$test", "${base-path}/{pattern,nfa,buffer,engine}/*.go", "${base-path}/internal/{text,core}/**"]
          deny:
            - {pkg: os}
            - {pkg: net/http}
            - {pkg: github.com/cepd/cepd/rules}
            - {pkg: github.com/cepd/cepd/checkpoint}
            - {pkg: github.com/cepd/cepd/internal/config}
            - {pkg: github.com/cepd/cepd/internal/files}
            - {pkg: github.com/cepd/cepd/internal/lang}
        journal:
          files: ["!$test", "${base-path}/{pattern,nfa,buffer,engine,rules,checkpoint}/*.go", "${base-path}/internal/{text,core,lang,config,files}/**"]
          deny:
            - {pkg: github.com/cepd/cepd/internal/journal}
        nats:
          files: ["!$test", "${base-path}/{pattern,nfa,buffer,engine,rules,checkpoint}/*.go", "${base-path}/internal/{text,core,lang,config,files,journal,queue,retry,pace,budget}/**"]
          deny:
            - {pkg: github.com/nats-io}
            - {pkg: github.com/cepd/cepd/internal/nats}
        service:
          files: ["!$test", "${base-path}/{pattern,nfa,buffer,engine,rules,checkpoint}/*.go", "${base-path}/internal/{text,core,lang,config,files,journal,queue,retry,pace,budget,nats}/**"]
          deny:
            - {pkg: github.com/cepd/cepd/internal/service}
        api:
          files: ["!$test", "${base-path}/{pattern,nfa,buffer,engine,rules,checkpoint}/*.go", "${base-path}/internal/{text,core,lang,config,files,journal,queue,retry,pace,budget,nats,service}/**"]
          deny:
            - {pkg: github.com/cepd/cepd/api}
            - {pkg: github.com/cepd/cepd/internal/daemon}
            - {pkg: github.com/cepd/cepd/internal/cli}
