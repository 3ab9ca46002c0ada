routes:
  - match: /${NOT_SET}
# want: sale.yaml:2: routes[0].match: the environment variable NOT_SET is unset or empty; export it, or write the value here
