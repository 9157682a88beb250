id: crash-loop
description: A service on one host exits with an error three times, each within a minute of the last
filter: type == "exit" && code != 0
key: [host, service]
pattern:
  - begin: crashes
    times: 3
    gap: 1m
skip: skipPastLastEvent
timeouts: false
labels: {severity: high}
emit:
  code: crashes[-1].code
