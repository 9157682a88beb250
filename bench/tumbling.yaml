id: many-logins
filter: type == "login"
key: user
window: {tumbling: 1m}
aggregate: {n: count()}
having: n > 10
