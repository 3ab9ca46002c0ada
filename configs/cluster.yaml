# Any number of gateways and stockd processes. Both programs read this file.
listen: 0.0.0.0:8080
upstream: http://127.0.0.1:3000
trusted_proxies: [10.0.0.0/8] # the load balancer

redis: redis://127.0.0.1:6379
mysql: app:${DB_PASSWORD}@tcp(127.0.0.1:3306)/stockgate # read by stockd only
stockd: [http://127.0.0.1:9081] # stockd -c cluster.yaml --listen 127.0.0.1:9081
secret: ${STOCKGATE_SECRET}
admin:
  listen: 127.0.0.1:8081
  token: ${STOCKGATE_ADMIN_TOKEN}
  service_token: ${STOCKGATE_SERVICE_TOKEN}

identity:
  user:
    jwt: {from: "header:Authorization", claim: sub, secret: "${JWT_SECRET}"}

routes:
  - name: order
    match: POST /api/orders
    limits:
      - {by: user, rate: 5/10s}
      - {by: device, rate: 10/10s}
      - {by: ip, rate: 100/s, burst: 200}
      - {by: route, rate: 5000/s}
    reserve:
      sku: json:sku
      quantity: json:quantity
      then: forward
      outcome:
        - {status: 201, is: ordered} # payable; confirm or release it through the API
        - {status: [400, 401, 403, 422], is: failed} # only answers that surely leave no order
      order_id: json:id

  - name: pages
    match: /{rest...}
    limits:
      - {by: ip, rate: 600/m}
