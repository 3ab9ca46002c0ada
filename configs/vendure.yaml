# A sale in front of Vendure 3. A SKU is a product variant's id:
#
#   stockgate stock set 42 100 -c configs/vendure.yaml
#
# VENDURE_API_KEY is an API key whose role has ReadOrder and UpdateOrder.
# docs/shops.md says what is covered, and what your plugins may add.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:3000

identity:
  user:
    - session: &customer
        from: ["cookie:session", "cookie:session.sig"]
        lookup: /shop-api
        graphql: "{ activeCustomer { id } }"
        user: json:data.activeCustomer.id
    - session: {<<: *customer, from: "header:Authorization"}
    - guest # remove it for one purchase per account

cart:
  lookup: /shop-api
  graphql: "{ activeOrder { code lines { productVariant { id } quantity } } }"
  send: ["header:vendure-token", "query:vendure-token", "header:vendure-api-key"]
  key: json:data.activeOrder.code
  sku: json:data.activeOrder.lines[].productVariant.id
  quantity: json:data.activeOrder.lines[].quantity
  # The client chooses what an answer says, so only this lookup is believed.
  # A guest sees an order by its code only once it is placed.
  verify:
    lookup: /shop-api
    graphql: "query($cart: String!) { orderByCode(code: $cart) { code state } activeOrder { code state } }"
    order_id: json:data.orderByCode.code
    outcome:
      - json:
          data.orderByCode.state: &paid [PaymentAuthorized, PaymentSettled, PartiallyShipped, Shipped, PartiallyDelivered, Delivered]
        is: sold
      - {json: {data.orderByCode.state: Cancelled}, is: failed}
      - {json: {data.activeOrder.state: ArrangingPayment}, is: ordered}
      - {json: {data.activeOrder.state: AddingItems}, is: failed}

routes:
  - name: add
    match: {path: &api [/shop-api, "/shop-api/{rest...}"], graphql: [addItemToOrder, addItemsToOrder]}
    limits: &limits
      - {by: device, rate: 30/10s}
      - {by: ip, rate: 300/10s}
    cart:
      step: add
      sku: graphql:addItemToOrder.productVariantId | graphql:addItemsToOrder.inputs[].productVariantId
      quantity: graphql:addItemToOrder.quantity | graphql:addItemsToOrder.inputs[].quantity
    refusals: &errors
      - status: 200
        body: '{"errors": [{"message": "{{.Message}}", "extensions": {"code": "{{.Code}}", "detail": "{{.Detail}}"}}], "data": null}'

  - name: edit
    match:
      path: *api
      # The last four sign in, which merges the guest's cart with the account's.
      graphql: [adjustOrderLine, removeOrderLine, removeAllOrderLines, setCurrencyCodeForOrder,
                login, authenticate, verifyCustomerAccount, resetPassword]
    limits: *limits
    cart: edit
    refusals: *errors

  - name: back
    match: {path: *api, graphql: transitionOrderToState, arguments: {state: [AddingItems, Cancelled]}}
    limits: *limits
    cart: release
    refusals: *errors

  # Any other state, because an order that costs nothing needs no payment.
  - name: checkout
    match: {path: *api, graphql: transitionOrderToState}
    limits: *limits
    cart: reserve
    refusals: *errors

  - name: pay
    match: {path: *api, graphql: addPaymentToOrder}
    limits: *limits
    cart: confirm
    refusals: *errors

settle:
  poll:
    every: 2s
    headers: {vendure-api-key: "${VENDURE_API_KEY}"}
    order:
      id: json:code
      cart: json:code
      ref: json:id
      status: json:state
      paid: *paid
      ordered: [ArrangingPayment]
      unplaced: [AddingItems]
      cancelled: [Cancelled]
      sku: json:lines[].productVariant.id
      quantity: json:lines[].quantity
      created: json:orderPlacedAt
    changes:
      request: POST /admin-api
      graphql: >-
        query($since: DateTime!, $offset: Int!) {
          orders(options: {filter: {updatedAt: {after: $since}}, sort: {id: ASC}, skip: $offset, take: 100}) {
            totalItems items { id code state orderPlacedAt lines { productVariant { id } quantity } } } }
      orders: json:data.orders.items
      total: json:data.orders.totalItems
    lookup:
      - request: POST /admin-api
        graphql: >-
          query($cart: String!) {
            orders(options: {filter: {code: {eq: $cart}}}) {
              totalItems items { id code state orderPlacedAt lines { productVariant { id } quantity } } } }
        orders: json:data.orders.items
        total: json:data.orders.totalItems
    cancel:
      request: POST /admin-api
      graphql: "mutation($ref: ID!) { cancelOrder(input: {orderId: $ref}) { __typename } }"
