# Every process of the cluster has this same file.
cluster: example
nats: {url: "${NATS_URLS}", token: "${NATS_TOKEN}", replicas: 3}
rules: [rules/]
sources:
  - name: payments
    subjects: [payments.*] # payments.CARD
    create: true
    partitions: {count: 8, token: 2, by: card}
