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

    # The layers, lowest first. Each rule keeps a layer's packages from the files of that layer and all lower ones.
    # The first rule's other files are leaves. Tests may also reach upward.
    depguard:
      rules:
        data:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/pattern$
            - pkg: github.com/cepd/cepd/internal/event$
        conditions:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/cond$
            - pkg: github.com/cepd/cepd/internal/redact$
        matching:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/nfa$
            - pkg: github.com/cepd/cepd/buffer$
            - pkg: github.com/cepd/cepd/internal/window$
        engine:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/engine$
        storage:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/rules$
            - pkg: github.com/cepd/cepd/checkpoint$
            - pkg: github.com/cepd/cepd/internal/input$
        settings:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/config$
            - pkg: github.com/cepd/cepd/internal/replay$
        partitioning:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/partition$
        network:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint,api}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition,natsio}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/api$
            - pkg: github.com/cepd/cepd/internal/natsio$
        services:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint,api}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition,natsio,unit,catalog,cluster,sink,explain,metrics,client}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/unit$
            - pkg: github.com/cepd/cepd/internal/catalog$
            - pkg: github.com/cepd/cepd/internal/cluster$
            - pkg: github.com/cepd/cepd/internal/sink$
            - pkg: github.com/cepd/cepd/internal/explain$
            - pkg: github.com/cepd/cepd/internal/metrics$
            - pkg: github.com/cepd/cepd/internal/client$
        history:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint,api}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition,natsio,unit,catalog,cluster,sink,explain,metrics,client,backtest}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/backtest$
        daemon:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint,api}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition,natsio,unit,catalog,cluster,sink,explain,metrics,client,backtest,daemon}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/daemon$
        demo:
          files:
            - "!$test"
            - "${base-path}/{examples,pattern,nfa,buffer,engine,rules,checkpoint,api}/*.go"
            - "${base-path}/internal/{wire,nanos,printable,keyed,subject,trace,units,yamlfile,rulefiles,heap,event,cond,redact,window,input,config,replay,partition,natsio,unit,catalog,cluster,sink,explain,metrics,client,backtest,daemon,demo}/*.go"
          deny:
            - pkg: github.com/cepd/cepd/internal/demo$
