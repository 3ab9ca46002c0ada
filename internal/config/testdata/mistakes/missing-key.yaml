routes:
  - match: /a
  - burst: 1
    shadow: true
# want: sale.yaml:3: routes[1].match.path: is missing
