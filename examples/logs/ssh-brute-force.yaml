id: ssh-brute-force
description: One address gets the password wrong five times in a minute.
# Since OpenSSH 9.8 the program is sshd-session.
filter: program startsWith "sshd" && message contains "Failed password for "
fields:
  # The client chooses the user's name, so take the last "from".
  ip: extract(message, `.* from (\S+) port`)
  # rsyslog writes "message repeated 4 times: [ Failed password ...]" in place of four lines.
  tries: int(extract(message, `^message repeated (\d+) times`) ?? 1)
key: ip
window: {sliding: 1m}
aggregate:
  failures: sum(tries)
having: failures >= 5
suppress: 10m
message: "{{key}} failed {{failures}} SSH logins in a minute"
labels: {severity: warning}
tests:
  - name: five failures, of which the log folds four into one line
    events:
      - {at: 0s, program: sshd, message: Failed password for root from 203.0.113.7 port 4022 ssh2}
      - {at: 9s, program: sshd, message: "message repeated 4 times: [ Failed password for root from 203.0.113.7 port 4022 ssh2]"}
    expect:
      - {kind: match, key: 203.0.113.7, data: {failures: 5}}
  - name: a mistyped password
    events:
      - {at: 0s, program: sshd, message: Failed password for ann from 198.51.100.24 port 5031 ssh2}
      - {at: 7s, program: sshd, message: Accepted password for ann from 198.51.100.24 port 5031 ssh2}
    expect: []
