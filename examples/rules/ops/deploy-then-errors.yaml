id: deploy-then-errors
description: Five server errors soon after a deploy that has not been rolled back
filter: type in ["deploy", "rollback"] || (type == "request" && status >= 500)
key: service
pattern:
  - begin: deploy
    where: type == "deploy"
  # A rollback or a newer deploy ends the attempt, because the errors must follow with nothing between.
  - next: errors
    where: type == "request"
    times: 5
    consecutive: true
within: 5m
timeouts: false
labels: {severity: high}
emit:
  release: deploy.release
  status: errors[-1].status
