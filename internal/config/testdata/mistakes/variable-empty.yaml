secret: ${EMPTY}
# want: sale.yaml:1: secret: the environment variable EMPTY is unset or empty; export it, or write the value here
