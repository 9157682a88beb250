# Someone who has the password sends prompts until the owner gives in. The filter keeps only answers to prompts, so
# `consecutive` and `next` mean that none was approved in between. `greedy` and the skip make one alert of a long run,
# with all its prompts in it.
id: mfa-fatigue
description: A user refuses or ignores three or more prompts in a row, and then approves one
filter: type == "mfa_prompt"
key: user
pattern:
  - begin: refused
    where: result in ["denied", "timeout"]
    timesOrMore: 3
    consecutive: true
    greedy: true
  - next: approved
    where: result == "approved"
within: 30m
skip: skipPastLastEvent
timeouts: false
message: "{{key}} approved a login from {{approved.ip}} after {{len(refused)}} prompts"
labels: {severity: critical}
emit: {prompts: len(refused), ip: approved.ip}
tests:
  - name: the fifth prompt is approved
    events:
      - {at: 0m, type: mfa_prompt, user: ann, ip: 203.0.113.7, result: denied}
      - {at: 1m, type: mfa_prompt, user: ann, ip: 203.0.113.7, result: denied}
      - {at: 2m, type: mfa_prompt, user: ann, ip: 203.0.113.7, result: timeout}
      - {at: 3m, type: mfa_prompt, user: ann, ip: 203.0.113.7, result: denied}
      - {at: 4m, type: mfa_prompt, user: ann, ip: 203.0.113.7, result: approved}
    expect:
      - {kind: match, key: ann, data: {prompts: 4, ip: 203.0.113.7}}
  - name: three missed prompts, but not in a row
    events:
      - {at: 0m, type: mfa_prompt, user: ann, result: timeout}
      - {at: 1m, type: mfa_prompt, user: ann, result: timeout}
      - {at: 2m, type: mfa_prompt, user: ann, result: approved}
      - {at: 8m, type: mfa_prompt, user: ann, result: timeout}
      - {at: 9m, type: mfa_prompt, user: ann, result: approved}
    expect: []
