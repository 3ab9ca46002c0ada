# The example serves buyers itself. The admin API is on 127.0.0.1:8081.
admin:
  listen: 127.0.0.1:8081
  token: ${STOCKGATE_ADMIN_TOKEN}

routes:
  - name: order
    match: POST /orders/{sku}
    limits:
      - {by: ip, rate: 20/s}
    reserve:
      sku: path:sku
      then: forward
      outcome:
        - {status: 201, is: sold}
        - {status: 4xx, is: failed}
      order_id: json:order
