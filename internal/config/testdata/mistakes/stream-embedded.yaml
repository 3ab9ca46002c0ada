events:
  stream: orders
# want: sale.yaml:2: events.stream: nothing outside this process can read the embedded Redis; use a webhook, or set redis and mysql
