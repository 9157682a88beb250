# Reads Windows security events: 4720 creates an account, 4732 adds a member to a local group, and 4726 deletes an
# account. In 4732 the target is the group and the account is the member, so that step has its own key. Ids are used in
# place of names, which can be changed and are translated. S-1-5-32-544 is the group Administrators.
id: throwaway-admin
description: An account is created, made an administrator, and deleted again within a day
filter: EventID in [4720, 4726, 4732]
key: TargetSid
pattern:
  - begin: created
    where: EventID == 4720
  - followedBy: promoted
    key: MemberSid
    where: EventID == 4732 && TargetSid == "S-1-5-32-544"
  - followedBy: deleted
    where: EventID == 4726
within: 1d
timeouts: false
message: "{{created.SubjectUserName}} created {{created.TargetUserName}}, an administrator for {{deleted._time - promoted._time}}"
labels: {severity: high}
tests:
  - name: an administrator for forty minutes
    events:
      - {at: 0m, EventID: 4720, TargetSid: S-1-5-21-7-1004, TargetUserName: support2, SubjectUserName: eve}
      - {at: 1m, EventID: 4732, TargetSid: S-1-5-32-544, MemberSid: S-1-5-21-7-1004}
      - {at: 41m, EventID: 4726, TargetSid: S-1-5-21-7-1004}
    expect:
      - {kind: match, key: S-1-5-21-7-1004, message: "eve created support2, an administrator for 40m0s"}
  - name: an ordinary user is created by mistake
    events:
      - {at: 0m, EventID: 4720, TargetSid: S-1-5-21-7-1004, TargetUserName: jdoe, SubjectUserName: ann}
      - {at: 1m, EventID: 4732, TargetSid: S-1-5-32-545, MemberSid: S-1-5-21-7-1004}
      - {at: 5m, EventID: 4726, TargetSid: S-1-5-21-7-1004}
    expect: []
