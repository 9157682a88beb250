id: impossible-travel
description: One card at tills in two countries within half an hour
# Online payments fail the filter, so they do not come between the two steps.
filter: type == "payment" && channel == "till"
key: card
pattern:
  - begin: here
  - next: there
    where: country != here.country
within: 30m
timeouts: false
labels: {severity: high}
emit:
  from: here.country
  to: there.country
  amount: there.amount
