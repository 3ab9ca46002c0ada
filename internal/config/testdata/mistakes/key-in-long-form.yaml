routes:
  - match:
      path: /a
      timout: 1s
# want: sale.yaml:4: routes[0].match.timout: unknown key; did you mean timeout?
