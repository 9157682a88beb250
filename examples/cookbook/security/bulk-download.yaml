# A session is one sitting, however long, so someone who copies slowly is caught too. `trigger: event` reports it once,
# when it crosses the line, and not after the user has left. Files are counted by name, so retrying one is no alert.
# Backup accounts are listed, since their sessions never end.
list: backup-accounts
values: [svc-backup]
---
id: bulk-download
description: A user downloads over 5 GB, in three or more files, without a pause of half an hour
filter: type == "download" && user not in list("backup-accounts")
key: user
window: {session: 30m, trigger: event}
aggregate:
  files: distinct(path)
  bytes: sum(bytes)
having: files >= 3 && bytes > 5e9
message: "{{key}} has downloaded {{files}} files with {{round(bytes / 1e9)}} GB"
labels: {severity: medium}
tests:
  - name: a file every twenty minutes
    events:
      - {at: 0m, type: download, user: ann, path: /crm/a.zip, bytes: 2e9}
      - {at: 20m, type: download, user: ann, path: /crm/b.zip, bytes: 2e9}
      - {at: 40m, type: download, user: ann, path: /crm/c.zip, bytes: 2e9}
      - {at: 60m, type: download, user: ann, path: /crm/d.zip, bytes: 2e9}
    expect:
      - {kind: match, key: ann, time: 40m, message: ann has downloaded 3 files with 6 GB}
  - name: the same files in two sittings
    events:
      - {at: 0m, type: download, user: ann, path: /crm/a.zip, bytes: 2e9}
      - {at: 20m, type: download, user: ann, path: /crm/b.zip, bytes: 2e9}
      - {at: 50m, type: download, user: ann, path: /crm/c.zip, bytes: 2e9}
    expect: []
  - name: one large file is tried three times
    events:
      - {at: 0m, type: download, user: ann, path: /iso/linux.iso, bytes: 4e9}
      - {at: 5m, type: download, user: ann, path: /iso/linux.iso, bytes: 4e9}
      - {at: 9m, type: download, user: ann, path: /iso/linux.iso, bytes: 4e9}
    expect: []
