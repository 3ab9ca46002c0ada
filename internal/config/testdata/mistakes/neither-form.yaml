routes:
  - match: [a, b]
# want: sale.yaml:2: routes[0].match: is a list; write keys (path, timeout), each with a space after its colon, or one value
