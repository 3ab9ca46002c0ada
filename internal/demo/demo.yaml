admin: {listen: "127.0.0.1:0"}
trusted_proxies: [127.0.0.1, "::1"]
identity:
  user: {header: X-User}
routes:
  - name: buy
    match: POST /buy
    limits:
      - {by: user, rate: 5/10s}
    reserve:
      sku: query:sku
      then: forward
      outcome:
        - {status: 201, is: sold}
      order_id: json:order
