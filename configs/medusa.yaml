# A sale in front of Medusa 2. A SKU is a product variant's id:
#
#   stockgate stock set variant_01ABC 100 -c configs/medusa.yaml
#
# MEDUSA_API_KEY is a secret API key, and MEDUSA_PUBLISHABLE_KEY a storefront's.
# docs/shops.md says what is covered, and what your payment provider may add.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:9000

identity:
  user:
    - session: &customer
        from: ["header:Authorization", "header:x-publishable-api-key"]
        lookup: /store/customers/me?fields=id
        user: json:customer.id
    - session: {<<: *customer, from: ["cookie:connect.sid", "header:x-publishable-api-key"]}
    - guest # remove it for one purchase per account

cart:
  lookup: /store/carts/{path:id}?fields=id,completed_at,items.variant_id,items.quantity
  send: header:x-publishable-api-key
  key: json:cart.id
  sku: json:cart.items[].variant_id
  quantity: json:cart.items[].quantity
  closed: json:cart.completed_at # completing it again only repeats the order
  # An error does not prove that there is no order.
  verify:
    lookup: /store/carts/{cart}?fields=id,completed_at
    outcome:
      - {status: 200, json: {cart.completed_at: "*"}, is: sold}
      - {status: 200, json: {cart.id: "*", cart.completed_at: null}, is: held} # the buyer can try another card

routes:
  - name: new-cart
    match: POST /store/carts
    limits: &limits
      - {by: device, rate: 30/10s}
      - {by: ip, rate: 300/10s}
    cart: {step: create, sku: "json:items[].variant_id", quantity: "json:items[].quantity"}
    refusals: &errors
      - body: '{"type": "not_allowed", "code": "{{.Code}}", "message": "{{.Message}}"}'

  - name: add
    match: POST /store/carts/{id}/line-items
    limits: *limits
    cart: {step: add, sku: "json:variant_id", quantity: "json:quantity"}
    refusals: *errors

  - name: edit
    match: {path: "/store/carts/{id}/line-items/{line}", method: [POST, DELETE]}
    limits: *limits
    cart: edit
    refusals: *errors

  - name: complete
    match: POST /store/carts/{id}/complete
    limits: *limits
    cart:
      step: reserve
      outcome:
        - {status: 200, json: {type: order}, is: sold}
        - {status: 409, is: ordered} # Medusa is still completing it
      order_id: json:order.id
    refusals: *errors

settle:
  poll:
    every: 2s
    order:
      id: json:id
      cart: json:cart.id
      status: json:status
      paid: [pending, completed, archived] # an order outlasts its checkout only if the payment is authorized
      cancelled: [canceled]
      sku: json:items[].variant_id
      quantity: json:items[].quantity
      created: json:created_at
    changes:
      request: GET /admin/orders?updated_at[$gte]={since}&order=created_at&offset={offset}&limit=100&fields=id,status,created_at,cart.id,items.variant_id,items.quantity
      headers: {Authorization: "Basic ${MEDUSA_API_KEY}"}
      orders: json:orders
      total: json:count
    lookup:
      - request: GET /store/carts/{cart}?fields=id,completed_at
        headers: {x-publishable-api-key: "${MEDUSA_PUBLISHABLE_KEY}"}
        none: {status: 200, json: {cart.id: "*", cart.completed_at: null}}
