# No one limit fits all jobs, so each is compared with its own past. The first rule turns a start and an end into a
# duration, the feature remembers those, and the last rule reads both. A feature never holds the event at hand, so a
# slow run does not raise its own bar. The median is not moved by an earlier slow run, and a job with under three runs
# is not judged.
id: job-run
description: A run of a job, from its start to its success
filter: type == "job"
key: [job, run]
pattern:
  - {begin: started, where: state == "started"}
  - {followedBy: done, where: state == "succeeded"}
within: 1d
timeouts: false
report: false
emit:
  job: done.job
  minutes: (done._time - started._time).Minutes()
tests:
  - name: a run of ten minutes
    events:
      - {at: 0m, type: job, job: etl, run: 1, state: started}
      - {at: 10m, type: job, job: etl, run: 1, state: succeeded}
    expect: [{kind: match, data: {job: etl, minutes: 10}}]
  - name: the end is another run's
    events:
      - {at: 0m, type: job, job: etl, run: 1, state: started}
      - {at: 10m, type: job, job: etl, run: 2, state: succeeded}
    expect: []
---
id: job-history
description: How long each job has taken in the last thirty days
from: job-run
key: data.job
feature: {over: 30d, every: 1d}
aggregate:
  runs: count()
  median: percentile(data.minutes, 50)
tests:
  - name: one run
    events:
      - {at: 0m, type: job, job: etl, run: 1, state: started}
      - {at: 10m, type: job, job: etl, run: 1, state: succeeded}
    expect: [{key: etl, values: {runs: 1}}]
---
id: slow-job
description: A job took three times as long as it usually does, and at least five minutes longer
from: job-run
key: data.job
fields:
  usual: feature("job-history").median
pattern:
  - begin: run
    where: feature("job-history").runs >= 3 && data.minutes > max(3 * usual, usual + 5)
message: "{{key}} took {{round(run.data.minutes)}} minutes, and usually takes {{round(run.usual)}}"
labels: {severity: low}
tests:
  - name: ten minutes three times, and then an hour
    events:
      - {at: 0d, type: job, job: etl, run: 1, state: started}
      - {at: 0d10m, type: job, job: etl, run: 1, state: succeeded}
      - {at: 1d, type: job, job: etl, run: 2, state: started}
      - {at: 1d10m, type: job, job: etl, run: 2, state: succeeded}
      - {at: 2d, type: job, job: etl, run: 3, state: started}
      - {at: 2d10m, type: job, job: etl, run: 3, state: succeeded}
      - {at: 3d, type: job, job: etl, run: 4, state: started}
      - {at: 3d1h, type: job, job: etl, run: 4, state: succeeded}
    expect:
      - {kind: match, key: etl, message: "etl took 60 minutes, and usually takes 10"}
  - name: the second run of a new job
    events:
      - {at: 0d, type: job, job: etl, run: 1, state: started}
      - {at: 0d10m, type: job, job: etl, run: 1, state: succeeded}
      - {at: 1d, type: job, job: etl, run: 2, state: started}
      - {at: 1d1h, type: job, job: etl, run: 2, state: succeeded}
    expect: []
