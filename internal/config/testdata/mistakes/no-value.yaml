listen: a
redis:
# want: sale.yaml:2: redis: is empty; write one value
