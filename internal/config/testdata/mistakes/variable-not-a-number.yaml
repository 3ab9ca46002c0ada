routes:
  - match: /a
    burst: ${PASSWORD}
# want: sale.yaml:3: routes[0].burst: has "${PASSWORD}"; write a whole number
