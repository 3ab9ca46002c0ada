retention: 5m
# want: sale.yaml:1: retention: 5m is too short; write 1h or more
