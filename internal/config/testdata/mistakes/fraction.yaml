routes:
  - match: /a
    burst: 1.5
# want: sale.yaml:3: routes[0].burst: has "1.5"; write a whole number
