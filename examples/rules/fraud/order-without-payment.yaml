id: order-without-payment
description: An order was confirmed, but its payment did not follow
filter: type in ["order", "payment"] && order != nil
key: order
pattern:
  - begin: placed
    where: type == "order"
  - notFollowedBy: paid
    where: type == "payment" && amount >= placed.amount
    within: 15s # short enough to watch in the demo; give a real payment provider minutes
labels: {severity: medium}
emit:
  user: placed.user
  unpaid: placed.amount
