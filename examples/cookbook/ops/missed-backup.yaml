# A pattern needs an event to start from, so it would never report a database whose backup has not run even once. `keys`
# has every listed database tested. The window is a day and two hours long, so a backup may come a little later than
# yesterday's. Failed backups do not pass the filter, so they count as none. `warmup` shows a new rule last night's
# backups.
list: databases
values: [orders, users]
---
id: missed-backup
description: A database has had no good backup for 26 hours
filter: type == "backup" && ok
key: database
keys: databases
window: {sliding: 26h, every: 1h, empty: 1d}
aggregate:
  backups: count()
having: backups == 0
warmup: 26h
resolve: true
remind: 1d
message: "{{key}} has had no good backup for 26 hours"
labels: {severity: high}
tests:
  - name: one database is never backed up
    events:
      - {at: 0h, type: backup, database: orders, ok: true}
      - {at: 1h, type: backup, database: users, ok: false}
      - {at: 24h, type: backup, database: orders, ok: true}
      - {at: 30h30m, type: backup, database: users, ok: true}
    end: 32h
    expect:
      - {kind: match, key: users, time: 26h}
      - {kind: resolved, key: users, time: 31h, reason: recovered}
  - name: a backup is an hour later than yesterday's
    events:
      - {at: 0h, type: backup, database: orders, ok: true}
      - {at: 1h, type: backup, database: users, ok: true}
      - {at: 25h, type: backup, database: orders, ok: true}
      - {at: 25h, type: backup, database: users, ok: true}
    end: 2d
    expect: []
