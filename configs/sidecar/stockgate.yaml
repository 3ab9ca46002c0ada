# Stockgate beside the proxy that a shop already runs. The other files in this
# folder are the proxies' halves; docs/sidecar.md explains them.
sidecar:
  listen: 127.0.0.1:8082
trusted_proxies: [127.0.0.1]

admin:
  listen: 127.0.0.1:8081
  token: ${STOCKGATE_ADMIN_TOKEN}

identity:
  user:
    jwt: {secret: "${JWT_SECRET}"}

availability: true

# For applications, through POST /limit.
limits:
  sms: {rate: 3/10m}

routes:
  - name: order
    match: POST /api/orders
    limits:
      - {by: user, rate: 5/10s}
    reserve:
      sku: query:sku
      then: forward
      # Behind forward-auth, the shop confirms or releases through the admin API.
      settle: api
      # The plugins see the shop's answer, and settle by these.
      outcome:
        - {status: 200, json: {success: true}, is: sold}
        - {status: 200, json: {success: false}, is: failed}
      order_id: json:data

  - name: hold
    match: POST /api/holds
    reserve:
      sku: json:sku
      then: respond

  - name: search
    match: GET /search
    limits:
      - {by: ip, rate: 30/10m}
