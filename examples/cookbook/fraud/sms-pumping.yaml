# Whoever is paid for each text asks for codes and never enters them. Comparing codes sent with codes entered in one
# window would fire at every honest rush, since the entries lag. So the first rule follows each code to its end, a match
# or a timeout, and the second counts those. A range is a phone number without its last four digits.
id: sms-code
description: A code is sent and entered
key: phone
pattern:
  - begin: sent
    where: type == "code_sent"
  - followedBy: entered
    where: type == "code_entered"
within: 5m
report: false
tests:
  - name: a code is never entered
    events: [{at: 0s, type: code_sent, phone: "+447700900001"}]
    expect: [{kind: timeout, time: 5m}]
  - name: no code was sent
    events: [{at: 0s, type: code_entered, phone: "+447700900001"}]
    expect: []
---
id: sms-pumping
description: Codes go to many numbers of one range, and hardly any is entered
from: [sms-code, sms-code.timeout]
key: key[:-4]
window: {sliding: 1h}
aggregate:
  unused: distinct(key, kind == "timeout")
  used: distinct(key, kind == "match")
having: unused >= 4 && unused > 3 * used
suppress: 6h
message: "{{unused}} numbers that start with {{key}} did not enter their codes"
labels: {severity: high}
tests:
  - name: four neighbouring numbers
    events:
      - {at: 0s, type: code_sent, phone: "+447700900001"}
      - {at: 1s, type: code_sent, phone: "+447700900002"}
      - {at: 2s, type: code_sent, phone: "+447700900003"}
      - {at: 3s, type: code_sent, phone: "+447700900004"}
    expect:
      - {kind: match, key: "+44770090", time: 5m3s, data: {unused: 4, used: 0}}
  - name: a rush of customers who take a minute to type
    events:
      - {at: 0s, type: code_sent, phone: "+447700900001"}
      - {at: 1s, type: code_sent, phone: "+447700900002"}
      - {at: 2s, type: code_sent, phone: "+447700900003"}
      - {at: 3s, type: code_sent, phone: "+447700900004"}
      - {at: 1m, type: code_entered, phone: "+447700900001"}
      - {at: 1m, type: code_entered, phone: "+447700900002"}
    expect: []
  - name: one customer without reception asks four times
    events:
      - {at: 0m, type: code_sent, phone: "+447700900001"}
      - {at: 1m, type: code_sent, phone: "+447700900001"}
      - {at: 2m, type: code_sent, phone: "+447700900001"}
      - {at: 3m, type: code_sent, phone: "+447700900001"}
    expect: []
