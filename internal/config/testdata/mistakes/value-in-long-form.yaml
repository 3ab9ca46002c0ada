routes:
  - match:
      path: /a
      timeout: 30
# want: sale.yaml:4: routes[0].match.timeout: has "30"; write a time with its unit, such as 500ms, 30s, 15m, 2h or 7d
