# Reads AWS CloudTrail events. Tools stop a trail for a moment while they change it, so the rule waits five minutes for
# the start. A call that was refused has an `errorCode` and changed nothing, so the filter drops it. A trail can be
# named by its name or by its ARN, and the key takes the part that both have.
id: audit-log-stopped
description: A trail is stopped or deleted, and not started again within five minutes
filter: eventSource == "cloudtrail.amazonaws.com" && errorCode == nil
key: [recipientAccountId, 'split(requestParameters.name, "/")[-1]']
pattern:
  - begin: stop
    where: eventName in ["StopLogging", "DeleteTrail"]
  - notFollowedBy: start
    where: eventName == "StartLogging"
    within: 5m
resolve: eventName == "StartLogging"
message: "{{stop.userIdentity.arn}} called {{stop.eventName}} on {{key[1]}}"
labels: {severity: critical}
tests:
  - name: a refused start does not count, and a real one ends the alert
    events:
      - &stop
        at: 0s
        eventSource: cloudtrail.amazonaws.com
        eventName: StopLogging
        recipientAccountId: "111122223333"
        userIdentity: {arn: "arn:aws:iam::111122223333:user/eve"}
        requestParameters: {name: "arn:aws:cloudtrail:eu-west-1:111122223333:trail/main"}
      - {<<: *stop, at: 1m, eventName: StartLogging, errorCode: AccessDenied}
      - {<<: *stop, at: 2h, eventName: StartLogging, requestParameters: {name: main}}
    expect:
      - {kind: match, key: ["111122223333", main], time: 5m}
      - {kind: resolved, time: 2h, reason: recovered}
  - name: a tool stops the trail and starts it again
    events:
      - *stop
      - {<<: *stop, at: 20s, eventName: StartLogging}
    expect: []
