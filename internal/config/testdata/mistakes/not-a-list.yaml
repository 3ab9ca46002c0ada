redis: redis://127.0.0.1
stockd: http://127.0.0.1:8081
# want: sale.yaml:2: stockd: has only a value; write a list, as [a, b] or with - before each item
