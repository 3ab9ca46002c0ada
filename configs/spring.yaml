# A sale in front of a one-step API in the style of Spring flash-sale shops:
#
#   POST /api/seckill?skuCode=1001&quantity=1     Authorization: Bearer <JWT>
#   200 {"code": 200, "data": {"orderId": 1893456789012345678}}
#   200 {"code": 500, "message": "..."}
#
#   stockgate stock set 1001 100 -c configs/spring.yaml
#
# SHOP_JWT_SECRET is the key with which the shop signs its tokens.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:8000

identity:
  user:
    jwt: {from: "header:Authorization", claim: sub, secret: "${SHOP_JWT_SECRET}"}

routes:
  - name: buy
    match: POST /api/seckill
    limits:
      - {by: user, rate: 5/10s}
      - {by: ip, rate: 100/s, burst: 200}
    reserve:
      sku: query:skuCode # Spring also binds it from a form, so that is read too
      quantity: query:quantity
      then: forward
      outcome:
        - {status: 200, json: {code: 200}, is: sold}
        - {status: 200, json: {code: [400, 401, 403]}, is: failed}
        - {status: [400, 401, 403], is: failed}
      order_id: json:data.orderId
      # A global exception handler answers code 500 whether or not the order was
      # written, so the shop is asked for this buyer's order of this product.
      verify:
        lookup: /api/seckill/result?skuCode={query:skuCode}
        outcome:
          - {status: 200, json: {code: 200, data.orderId: "*"}, is: sold}
          - {status: 200, json: {code: 200, data: null}, is: failed}
        order_id: json:data.orderId
    refusals:
      - status: 200
        body: '{"code": {{.Status}}, "message": "{{.Message}}", "data": null}'

  - name: pages
    match: /{rest...}
    limits:
      - {by: ip, rate: 600/m}
