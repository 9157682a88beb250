# Reads syslog: cepd run --parse syslog --rules night-sudo.yaml night-sudo.log
#
# A test gives the fields that the parser would, and `fields` takes the rest out of the message. The first expression
# fits only a command that sudo has allowed, since a refusal has its reason before TTY or PWD. The hour is that of the
# office's zone, so it follows summer time. Put whoever is on call in the list for the night:
# cepd list add on-call ann --for 12h
list: on-call
values: [deploy]
---
id: night-sudo
description: Someone who is not on call runs a command as root between 22:00 and 06:00
fields:
  user: 'extract(message, `^\s*(\S+) : (?:TTY=\S+ ; )?PWD=.* ; USER=root ; `)'
  hour: _time.In("Europe/Berlin").Hour()
filter: program == "sudo" && user not in list("on-call")
key: [host, user]
pattern:
  - begin: sudo
    where: hour >= 22 || hour < 6
suppress: 8h
message: '{{sudo.user}} ran {{extract(sudo.message, "COMMAND=(.*)")}} on {{sudo.host}}'
labels: {severity: medium}
tests:
  - name: two commands at 22:30 in Berlin are one alert
    events: &night
      - {at: 21h30m, host: db-1, program: sudo, message: "ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/bin/bash"}
      - {at: 21h35m, host: db-1, program: sudo, message: "ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/bin/ls"}
    expect:
      - {kind: match, key: [db-1, ann], message: ann ran /bin/bash on db-1}
  - name: she is on call
    lists: {on-call: [ann]}
    events: *night
    expect: []
  - name: six in the morning in Berlin
    events:
      - {at: 5h, host: db-1, program: sudo, message: "ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/bin/bash"}
    expect: []
  - name: sudo refuses
    events:
      - {at: 2h, host: db-1, program: sudo, message: "bob : user NOT in sudoers ; TTY=pts/1 ; PWD=/ ; USER=root ; COMMAND=/bin/bash"}
    expect: []
