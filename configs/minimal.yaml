# One machine and no servers to install: stock is kept in ./data, beside this file.
listen: 127.0.0.1:8080
routes:
  - name: buy
    match: POST /buy
    limits:
      - {by: device, rate: 5/10s}
    reserve:
      sku: query:sku
      then: respond
