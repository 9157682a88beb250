id: totals
filter: type == "payment"
key: user
window: {tumbling: 1m}
aggregate: {payments: count(), total: sum(amount)}
having: payments >= 5
