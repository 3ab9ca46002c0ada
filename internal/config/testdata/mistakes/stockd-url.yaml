redis: redis://127.0.0.1
stockd:
  - http://127.0.0.1:8081
  - 127.0.0.1:8082
# want: sale.yaml:4: stockd[1]: is not a plain URL; write it like http://127.0.0.1:8081
