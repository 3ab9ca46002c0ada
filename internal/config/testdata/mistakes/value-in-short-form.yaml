routes:
  - burst: 1
    match: buy
# want: sale.yaml:3: routes[0].match: a path starts with /
