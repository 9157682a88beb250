# Unlike a frame, this window leaves out its lower bound and the later events of its time, so a few results differ.
id: velocity
filter: type == "payment"
key: user
window: {sliding: 2m}
aggregate: {payments: count(), most: max(amount), latest: last(amount), number: last(n)}
having: payments >= 6 && latest == most && latest > 500
emit: {n: number, user: key, amount: latest, payments: payments, most: most}
