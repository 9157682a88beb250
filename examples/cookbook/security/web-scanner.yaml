# Reads a web server's log: cepd run --parse access --rules web-scanner.yaml web-scanner.log
#
# It counts different pages, without their queries, so a broken image that is asked for again and again is one page.
# Most of the address's requests must fail, which spares a crawler that follows a few dead links, and an office behind
# one address.
id: web-scanner
description: One address asks for five or more pages that do not exist, and for little else
fields:
  page: split(path, "?")[0]
key: ip
window: {sliding: 5m, every: 10s}
aggregate:
  requests: count()
  misses: count(status == 404)
  pages: distinct(page, status == 404)
having: pages >= 5 && misses > 0.8 * requests
suppress: 1h
message: "{{key}} has asked for {{pages}} pages that do not exist"
labels: {severity: low}
tests:
  - name: a search for secrets, with one garbled request
    events:
      - {at: 1s, ip: 203.0.113.9, path: /.env, status: 404}
      - {at: 2s, ip: 203.0.113.9, path: /.git/config, status: 404}
      - {at: 3s, ip: 203.0.113.9, path: /wp-login.php, status: 404}
      - {at: 4s, ip: 203.0.113.9, status: 400}
      - {at: 5s, ip: 203.0.113.9, path: /backup.zip, status: 404}
      - {at: 6s, ip: 203.0.113.9, path: /phpinfo.php, status: 404}
    expect:
      - {kind: match, key: 203.0.113.9, time: 10s, data: {pages: 5}}
  - name: an app polls one page that is gone
    events:
      - {at: 1s, ip: 192.0.2.4, path: "/feed?t=1", status: 404}
      - {at: 2s, ip: 192.0.2.4, path: "/feed?t=2", status: 404}
      - {at: 3s, ip: 192.0.2.4, path: "/feed?t=3", status: 404}
      - {at: 4s, ip: 192.0.2.4, path: "/feed?t=4", status: 404}
      - {at: 5s, ip: 192.0.2.4, path: "/feed?t=5", status: 404}
    expect: []
