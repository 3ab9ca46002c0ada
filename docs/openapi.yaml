openapi: 3.0.3
info:
  title: Stockgate admin and stockd API
  version: "1"
  description: Served on admin.listen. api.md has the limits of size and the meaning of each error code. Only a gateway answers the calls tagged gateway.
security: [{admin: []}]

paths:
  /v1/skus:
    get:
      operationId: listSKUs
      summary: List SKUs
      security: [{admin: []}, {service: []}]
      parameters:
        - {name: sku, in: query, schema: {type: array, items: {type: string}}, description: "Only these. Unknown names are left out"}
      responses:
        "200": {$ref: "#/components/responses/SKUList"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putSKUs
      summary: Create or change many SKUs, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SKUUpdates"}}}
      responses:
        "200": {$ref: "#/components/responses/SKUList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}:
    parameters: [{$ref: "#/components/parameters/sku"}]
    get:
      operationId: getSKU
      summary: Read a SKU
      security: [{admin: []}, {service: []}]
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putSKU
      summary: Create or change a SKU
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SKUUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/add:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: addStock
      summary: Add units, once for each id
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Addition"}}}
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/pause:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: pauseSKU
      summary: Pause a SKU
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/resume:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: resumeSKU
      summary: Resume a SKU
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/end:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: endSKU
      summary: End a SKU now
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/restart:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: restartSKU
      summary: Start a SKU's buyer limits afresh
      responses:
        "200": {$ref: "#/components/responses/SKU"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/skus/{sku}/purge:
    parameters: [{$ref: "#/components/parameters/sku"}]
    post:
      operationId: purgeSKU
      summary: Erase a finished SKU's buyer data
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales:
    get:
      operationId: listSales
      summary: List sales
      security: [{admin: []}, {service: []}]
      responses:
        "200": {$ref: "#/components/responses/SaleList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}:
    parameters: [{$ref: "#/components/parameters/sale"}]
    get:
      operationId: getSale
      summary: Read a sale
      security: [{admin: []}, {service: []}]
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putSale
      summary: Create or change a sale
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SaleUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}/pause:
    parameters: [{$ref: "#/components/parameters/sale"}]
    post:
      operationId: pauseSale
      summary: Pause a sale
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}/resume:
    parameters: [{$ref: "#/components/parameters/sale"}]
    post:
      operationId: resumeSale
      summary: Resume a sale
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}/end:
    parameters: [{$ref: "#/components/parameters/sale"}]
    post:
      operationId: endSale
      summary: End a sale now
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}/restart:
    parameters: [{$ref: "#/components/parameters/sale"}]
    post:
      operationId: restartSale
      summary: Start a sale's buyer limits afresh
      responses:
        "200": {$ref: "#/components/responses/Sale"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sales/{sale}/purge:
    parameters: [{$ref: "#/components/parameters/sale"}]
    post:
      operationId: purgeSale
      summary: Erase a finished sale's buyer data
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations:
    post:
      operationId: reserve
      summary: Reserve a cart, all or nothing
      description: >-
        201 is a new reservation. 200 is the same one again: the same buyer and key or,
        without a key, the same buyer asking for exactly what they still have held.
      security: [{admin: []}, {service: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewReservation"}}}
      responses:
        "201": {$ref: "#/components/responses/Reservation"}
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: findReservations
      summary: Find reservations, newest first
      security: [{admin: []}, {service: []}]
      parameters:
        - {name: buyer, in: query, schema: {type: string}, description: "Of this buyer"}
        - {name: cart, in: query, schema: {type: string}, description: "Of this cart"}
        - {name: order_id, in: query, schema: {type: string}, description: "With this id of the shop's"}
        - {name: sku, in: query, schema: {type: string}, description: "With a line for this SKU"}
        - {name: sale, in: query, schema: {type: string}, description: "With a line in this sale"}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}, description: "In this state"}
        - {name: overdue, in: query, schema: {type: boolean}, description: "Ordered, and past their timer"}
        - {name: unresolved, in: query, schema: {type: boolean}, description: "Forwarded to the shop, with no known outcome"}
        - {name: needs_refund, in: query, schema: {type: boolean}, description: "Paid after the units were gone"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getReservation
      summary: Read a reservation
      security: [{admin: []}, {service: []}]
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations/{id}/order:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: order
      summary: Record that the shop has a payable order
      security: [{admin: []}, {service: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeDetails"}}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations/{id}/confirm:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: confirm
      summary: Record the payment
      security: [{admin: []}, {service: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeDetails"}}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations/{id}/release:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: release
      summary: Put unpaid units back on sale
      security: [{admin: []}, {service: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeDetails"}}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reservations/{id}/refund:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: refund
      summary: Refund all or part of a paid reservation
      security: [{admin: []}, {service: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeDetails"}}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/audit:
    get:
      operationId: audit
      summary: Check the ledger's sums and the Redis view
      responses:
        "200": {$ref: "#/components/responses/Audit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/explain:
    post:
      operationId: explain
      tags: [gateway]
      summary: How this gateway reads a request, and the verdict it would get
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}
      responses:
        "200": {$ref: "#/components/responses/Explanation"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/traffic:
    get:
      operationId: traffic
      tags: [gateway]
      summary: What this gateway has decided since it started
      responses:
        "200": {$ref: "#/components/responses/Traffic"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/shop-audit:
    get:
      operationId: auditShop
      tags: [gateway]
      summary: Hold the ledger against a polled shop's orders
      responses:
        "200": {$ref: "#/components/responses/ShopAudit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/rooms:
    get:
      operationId: listRooms
      tags: [gateway]
      summary: The waiting rooms
      responses:
        "200": {$ref: "#/components/responses/Rooms"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/rooms/{name}/clear:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: clearRoom
      tags: [gateway]
      summary: Empty a waiting room's line
      responses:
        "200": {$ref: "#/components/responses/Rooms"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-letters:
    get:
      operationId: listDeadLetters
      summary: List the events that were given up on
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/DeadLetters"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      summary: Deliver dead letters again
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/catalog:
    get:
      operationId: catalog
      summary: For gateways, the terms of every SKU
      security: [{admin: []}, {service: []}]
      parameters:
        - {name: tag, in: query, schema: {type: string}, description: "The tag of the last answer"}
      responses:
        "200": {$ref: "#/components/responses/Catalog"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/snapshot:
    get:
      operationId: snapshot
      summary: For gateways, a SKU's stock and holders at one instant
      security: [{admin: []}, {service: []}]
      parameters:
        - {name: sku, in: query, required: true, schema: {type: string}, description: "The SKU"}
        - {name: version, in: query, schema: {type: integer, format: int64}, description: "The version of the last answer"}
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cart-locks:
    post:
      operationId: lockCart
      summary: For gateways, ask for sole use of a cart
      security: [{admin: []}, {service: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CartLock"}}}
      responses:
        "200": {$ref: "#/components/responses/CartGrant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cart-locks/release:
    post:
      operationId: unlockCart
      summary: For gateways, end the owner's lock on a cart
      security: [{admin: []}, {service: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CartLock"}}}
      responses:
        "200": {$ref: "#/components/responses/CartGrant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/batch:
    post:
      operationId: batch
      summary: For gateways, up to 512 reservations and changes
      description: >-
        One operation to a line. Answers are streamed, one to a line, in the order in which
        they are decided. Each operation succeeds or fails by itself.
      security: [{admin: []}, {service: []}]
      requestBody:
        required: true
        content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Operation"}}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/allow:
    get:
      operationId: listAllow
      tags: [gateway]
      summary: The entries of the allow list that are in force
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addToAllow
      tags: [gateway]
      summary: Put subjects on the allow list, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListAddition"}}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/allow/remove:
    post:
      operationId: removeFromAllow
      tags: [gateway]
      summary: Take subjects off the allow list, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListRemoval"}}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/deny:
    get:
      operationId: listDeny
      tags: [gateway]
      summary: The entries of the deny list that are in force
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addToDeny
      tags: [gateway]
      summary: Put subjects on the deny list, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListAddition"}}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/deny/remove:
    post:
      operationId: removeFromDeny
      tags: [gateway]
      summary: Take subjects off the deny list, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListRemoval"}}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/bans:
    get:
      operationId: listBans
      tags: [gateway]
      summary: The entries of the bans that are in force
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/gateway/bans/remove:
    post:
      operationId: removeFromBans
      tags: [gateway]
      summary: Lift bans, all or nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListRemoval"}}}
      responses:
        "200": {$ref: "#/components/responses/ListChange"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    admin: {type: http, scheme: bearer, description: admin.token}
    service: {type: http, scheme: bearer, description: admin.service_token}

  parameters:
    sku: {name: sku, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    sale: {name: sale, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    after: {name: after, in: query, schema: {type: string}, description: The next of the page before}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}

  responses:
    SKU: {description: The SKU, content: {application/json: {schema: {$ref: "#/components/schemas/SKU"}}}}
    Listing: {description: The entries, content: {application/json: {schema: {$ref: "#/components/schemas/Listing"}}}}
    ListChange: {description: The change, content: {application/json: {schema: {$ref: "#/components/schemas/ListChange"}}}}
    SKUList: {description: The SKUs, content: {application/json: {schema: {$ref: "#/components/schemas/SKUList"}}}}
    Sale: {description: The sale, content: {application/json: {schema: {$ref: "#/components/schemas/Sale"}}}}
    SaleList: {description: The sales, content: {application/json: {schema: {$ref: "#/components/schemas/SaleList"}}}}
    Reservation: {description: The reservation, content: {application/json: {schema: {$ref: "#/components/schemas/Reservation"}}}}
    Page: {description: One page, content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
    Count: {description: How many records changed, content: {application/json: {schema: {$ref: "#/components/schemas/Count"}}}}
    Audit: {description: The findings, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
    Explanation: {description: The reading and the verdict, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
    Traffic: {description: The counts, content: {application/json: {schema: {$ref: "#/components/schemas/Traffic"}}}}
    ShopAudit: {description: The findings, content: {application/json: {schema: {$ref: "#/components/schemas/ShopAudit"}}}}
    Rooms: {description: Every room, content: {application/json: {schema: {$ref: "#/components/schemas/Rooms"}}}}
    DeadLetters: {description: One page, content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetters"}}}}
    Catalog: {description: The terms, content: {application/json: {schema: {$ref: "#/components/schemas/Catalog"}}}}
    Snapshot: {description: The stock and its holders, content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
    CartGrant: {description: Whether the owner has the cart now, content: {application/json: {schema: {$ref: "#/components/schemas/CartGrant"}}}}
    Answer: {description: One answer to a line, content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Answer"}}}}
    Problem: {description: A refusal or a failure, content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}

  schemas:
    Subjects: {type: array, minItems: 1, items: {type: string}, description: "user:NAME, device:ID, an address or a range"}
    ListAddition:
      type: object
      required: [subjects]
      properties:
        subjects: {$ref: "#/components/schemas/Subjects"}
        for: {type: string, example: 2h, description: Left out for entries that stay}
        reason: {type: string, maxLength: 255}
    ListRemoval:
      type: object
      required: [subjects]
      properties:
        subjects: {$ref: "#/components/schemas/Subjects"}
    ListChange:
      type: object
      properties:
        subjects: {$ref: "#/components/schemas/Subjects"}
        stored: {type: boolean, description: False while only this gateway's memory has the change}
    Listing:
      type: object
      properties:
        entries:
          type: array
          items:
            type: object
            properties:
              list: {type: string, enum: [allow, deny, bans]}
              subject: {type: string}
              reason: {type: string}
              until: {type: string, format: date-time}
              count: {type: integer, description: Bans in a row}
              configured: {type: boolean, description: The entry is in the config file}
    Name: {type: string, minLength: 1, maxLength: 128, description: "Up to 128 bytes of UTF-8, with no control characters"}
    Text: {type: string, maxLength: 255, description: Up to 255 bytes of UTF-8}
    Number: {type: integer, format: int64, minimum: 0}
    Time: {type: string, format: date-time}
    Bound: {type: string, format: date-time, nullable: true, description: "null opens this side of the window"}
    Hold: {type: string, example: 30m, description: How long unpaid units are kept}
    Strategy: {type: string, enum: [for_update, version, conditional, redis_lock]}
    Mode: {type: string, enum: [direct, queued, fallback]}
    State: {type: string, enum: [held, ordered, sold, released]}
    Names: {type: array, items: {$ref: "#/components/schemas/Name"}}
    Items:
      type: array
      maxItems: 100
      items:
        type: object
        additionalProperties: false
        required: [sku, quantity]
        properties:
          sku: {$ref: "#/components/schemas/Name"}
          quantity: {type: integer, minimum: 1, maximum: 1000000000}
    Terms:
      type: object
      additionalProperties: false
      required: [sku, per_buyer, hold, floor, strategy, mode, paused]
      properties:
        sku: {$ref: "#/components/schemas/Name"}
        sale: {$ref: "#/components/schemas/Name"}
        aliases: {$ref: "#/components/schemas/Names"}
        per_buyer: {$ref: "#/components/schemas/Number"}
        hold: {$ref: "#/components/schemas/Hold"}
        floor: {$ref: "#/components/schemas/Number"}
        strategy: {$ref: "#/components/schemas/Strategy"}
        mode: {$ref: "#/components/schemas/Mode"}
        starts_at: {$ref: "#/components/schemas/Time"}
        ends_at: {$ref: "#/components/schemas/Time"}
        paused: {type: boolean}
    SKU:
      type: object
      additionalProperties: false
      required: [sku, per_buyer, hold, floor, strategy, mode, paused, total, available, held, sold, version]
      properties:
        sku: {$ref: "#/components/schemas/Name"}
        sale: {$ref: "#/components/schemas/Name"}
        aliases: {$ref: "#/components/schemas/Names"}
        per_buyer: {$ref: "#/components/schemas/Number"}
        hold: {$ref: "#/components/schemas/Hold"}
        floor: {$ref: "#/components/schemas/Number"}
        strategy: {$ref: "#/components/schemas/Strategy"}
        mode: {$ref: "#/components/schemas/Mode"}
        starts_at: {$ref: "#/components/schemas/Time"}
        ends_at: {$ref: "#/components/schemas/Time"}
        paused: {type: boolean}
        total: {$ref: "#/components/schemas/Number"}
        available: {$ref: "#/components/schemas/Number"}
        held: {$ref: "#/components/schemas/Number"}
        sold: {$ref: "#/components/schemas/Number"}
        version: {$ref: "#/components/schemas/Number"}
    SKUList:
      type: object
      additionalProperties: false
      required: [skus]
      properties:
        skus: {type: array, items: {$ref: "#/components/schemas/SKU"}}
    SKUUpdate:
      description: A field that is left out keeps its value. A new SKU needs a total.
      type: object
      additionalProperties: false
      properties:
        sku: {$ref: "#/components/schemas/Name"}
        total: {$ref: "#/components/schemas/Number"}
        sale: {type: string, description: The empty string takes the SKU out of its sale}
        aliases: {$ref: "#/components/schemas/Names"}
        per_buyer: {$ref: "#/components/schemas/Number"}
        hold: {$ref: "#/components/schemas/Hold"}
        floor: {$ref: "#/components/schemas/Number"}
        strategy: {$ref: "#/components/schemas/Strategy"}
        mode: {$ref: "#/components/schemas/Mode"}
        starts_at: {$ref: "#/components/schemas/Bound"}
        ends_at: {$ref: "#/components/schemas/Bound"}
        paused: {type: boolean}
    SKUUpdates:
      type: object
      additionalProperties: false
      required: [skus]
      properties:
        skus: {type: array, minItems: 1, maxItems: 100000, items: {$ref: "#/components/schemas/SKUUpdate"}}
        dry_run: {type: boolean, description: "Answer as if done, and change nothing"}
    Addition:
      type: object
      additionalProperties: false
      required: [id, quantity]
      properties:
        id: {type: string, maxLength: 64, description: Sending the same id again adds nothing}
        sku: {$ref: "#/components/schemas/Name"}
        quantity: {$ref: "#/components/schemas/Number"}
    Sale:
      type: object
      additionalProperties: false
      required: [name, skus, per_buyer, paused]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        skus: {$ref: "#/components/schemas/Names"}
        per_buyer: {$ref: "#/components/schemas/Number"}
        starts_at: {$ref: "#/components/schemas/Time"}
        ends_at: {$ref: "#/components/schemas/Time"}
        paused: {type: boolean}
    SaleList:
      type: object
      additionalProperties: false
      required: [sales]
      properties:
        sales: {type: array, items: {$ref: "#/components/schemas/Sale"}}
    SaleUpdate:
      description: A field that is left out keeps its value.
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        skus: {$ref: "#/components/schemas/Names"}
        per_buyer: {$ref: "#/components/schemas/Number"}
        starts_at: {$ref: "#/components/schemas/Bound"}
        ends_at: {$ref: "#/components/schemas/Bound"}
        paused: {type: boolean}
    NewReservation:
      type: object
      additionalProperties: false
      required: [buyer, items]
      properties:
        buyer: {$ref: "#/components/schemas/Text"}
        items: {$ref: "#/components/schemas/Items"}
        key: {$ref: "#/components/schemas/Text"}
    ChangeDetails:
      description: Only a refund takes refund_id, items and restock. A partial one needs a refund_id.
      type: object
      additionalProperties: false
      properties:
        order_id: {$ref: "#/components/schemas/Text"}
        reason: {$ref: "#/components/schemas/Text"}
        refund_id: {$ref: "#/components/schemas/Text"}
        items: {$ref: "#/components/schemas/Items"}
        restock: {type: boolean, description: Put the refunded units back on sale}
    Attempt:
      description: The one request that may carry a reservation to the shop.
      type: object
      additionalProperties: false
      required: [id, deadline]
      properties:
        id: {type: string}
        deadline: {$ref: "#/components/schemas/Time"}
    Reservation:
      type: object
      additionalProperties: false
      required: [id, state, items, expires_at, buyer, created_at, updated_at]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        items: {$ref: "#/components/schemas/Items"}
        expires_at: {$ref: "#/components/schemas/Time"}
        buyer: {$ref: "#/components/schemas/Text"}
        key: {$ref: "#/components/schemas/Text"}
        cart: {$ref: "#/components/schemas/Text"}
        order_id: {$ref: "#/components/schemas/Text"}
        reason: {$ref: "#/components/schemas/Text"}
        attempt: {$ref: "#/components/schemas/Attempt"}
        refunded: {$ref: "#/components/schemas/Items"}
        restocked: {$ref: "#/components/schemas/Items"}
        needs_refund: {type: boolean}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
    Page:
      type: object
      additionalProperties: false
      required: [reservations]
      properties:
        reservations: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        next: {type: string, description: Absent on the last page}
    Count:
      type: object
      additionalProperties: false
      required: [count]
      properties:
        count: {$ref: "#/components/schemas/Number"}
    Audit:
      type: object
      additionalProperties: false
      required: [skus, reservations, differences, overdue, unresolved, needs_refund]
      properties:
        skus: {$ref: "#/components/schemas/Number"}
        reservations: {$ref: "#/components/schemas/Number"}
        differences: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        overdue: {$ref: "#/components/schemas/Backlog"}
        unresolved: {$ref: "#/components/schemas/Backlog"}
        needs_refund: {$ref: "#/components/schemas/Backlog"}
    Difference:
      type: object
      additionalProperties: false
      required: [sku, count, recorded, expected]
      properties:
        sku: {type: string}
        count: {type: string, description: 'The figure, such as "held" or "redis available"'}
        recorded: {type: integer, format: int64}
        expected: {type: integer, format: int64}
    Question:
      type: object
      additionalProperties: false
      required: [request, peer]
      properties:
        request: {type: string, format: byte, description: "A whole HTTP/1.1 request, in base64"}
        peer: {type: string, example: 203.0.113.7, description: The address that it would come from}
    Explanation:
      type: object
      required: [address, verdict]
      properties:
        route: {type: string, description: Left out when no route matches}
        shadow: {type: boolean}
        address: {type: string}
        device: {type: string}
        user: {type: string}
        buyer: {type: string}
        items: {$ref: "#/components/schemas/Items"}
        verdict: {type: string, description: "A refusal's code, or a result such as passed, reserved, replayed or forwarded"}
        status: {type: integer, description: Of a refusal}
        detail: {type: string}
    Traffic:
      type: object
      required: [counts, unnamed]
      properties:
        counts: {type: array, items: {$ref: "#/components/schemas/TrafficCount"}}
        unnamed: {type: array, items: {type: string}, description: The sale SKUs that no request has named}
    TrafficCount:
      type: object
      required: [route, result, shadow, count]
      properties:
        route: {type: string, description: Empty for requests that matched none}
        result: {type: string, description: "A verdict, or outcome_* for what became of forwarded purchases"}
        shadow: {type: boolean, description: "The result was only counted, and the request passed"}
        count: {$ref: "#/components/schemas/Number"}
    ShopAudit:
      type: object
      required: [polled, orders, unchecked, count, mismatches]
      properties:
        polled: {type: boolean, description: "False when no poll is configured, and nothing was compared"}
        since: {$ref: "#/components/schemas/Time"}
        orders: {type: integer, description: Orders read from the shop}
        unchecked: {type: integer, description: Reservations that the shop could not be asked about}
        count: {type: integer, description: "Mismatches, of which the first 1,000 are listed"}
        mismatches: {type: array, items: {$ref: "#/components/schemas/Mismatch"}}
    Mismatch:
      type: object
      required: [ledger, shop]
      properties:
        reservation: {type: string}
        order: {type: string}
        ledger: {type: string, description: What the ledger says}
        shop: {type: string, description: What the shop says}
    Rooms:
      type: object
      required: [rooms]
      properties:
        rooms: {type: array, items: {$ref: "#/components/schemas/Room"}}
    Room:
      type: object
      required: [name, state, waiting, turns, admitted]
      properties:
        name: {type: string}
        state: {type: string}
        waiting: {type: integer, description: People in line who have not been called}
        turns: {type: integer, description: Turns that are neither used nor lapsed}
        admitted: {type: integer, description: People called since the line began}
    Backlog:
      description: The size of a list, and its newest 100 entries.
      type: object
      additionalProperties: false
      required: [count]
      properties:
        count: {$ref: "#/components/schemas/Number"}
        reservations: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
    Event:
      type: object
      additionalProperties: false
      required: [id, type, timestamp, sequence, data]
      properties:
        id: {type: string}
        type: {type: string, example: reservation.sold}
        timestamp: {$ref: "#/components/schemas/Time"}
        sequence: {$ref: "#/components/schemas/Number"}
        data: {$ref: "#/components/schemas/Reservation"}
    Delivery:
      type: object
      additionalProperties: false
      required: [event, failures]
      properties:
        event: {$ref: "#/components/schemas/Event"}
        failures: {$ref: "#/components/schemas/Number"}
        last_error: {type: string}
    DeadLetters:
      type: object
      additionalProperties: false
      required: [deliveries]
      properties:
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        next: {type: string}
    Replay:
      description: Either ids or all.
      type: object
      additionalProperties: false
      properties:
        ids: {type: array, items: {type: string}}
        all: {type: boolean}
    Catalog:
      type: object
      additionalProperties: false
      required: [tag]
      properties:
        tag: {type: string}
        unchanged: {type: boolean, description: The tag that was sent is current}
        partial: {type: boolean, description: skus has only those that changed since that tag}
        skus: {type: array, items: {$ref: "#/components/schemas/Terms"}}
    Snapshot:
      type: object
      additionalProperties: false
      required: [sku]
      properties:
        sku: {$ref: "#/components/schemas/SKU"}
        holders: {type: array, items: {type: number}, description: "Unsigned 64-bit FNV-1a hashes of buyers and carts, sorted"}
        same_holders: {type: boolean, description: Nobody has joined since the version that was sent}
    CartLock:
      type: object
      additionalProperties: false
      required: [cart, owner, until]
      properties:
        cart: {$ref: "#/components/schemas/Text"}
        owner: {type: string, description: "Made by the sender, so that a resend is a replay"}
        until: {$ref: "#/components/schemas/Time"}
        late: {type: boolean, description: "The request went ahead while the ledger was away, so this is granted whoever else has the cart"}
    CartGrant:
      type: object
      additionalProperties: false
      required: [granted]
      properties:
        granted: {type: boolean}
        reservation: {$ref: "#/components/schemas/Reservation"}
    Operation:
      description: Either reserve or change.
      type: object
      additionalProperties: false
      properties:
        reserve: {$ref: "#/components/schemas/Request"}
        change: {$ref: "#/components/schemas/Change"}
    Request:
      type: object
      additionalProperties: false
      required: [id, buyer, items]
      properties:
        id: {type: string, description: "Made by the sender, so that a resend is a replay"}
        buyer: {$ref: "#/components/schemas/Text"}
        key: {$ref: "#/components/schemas/Text"}
        cart: {$ref: "#/components/schemas/Text"}
        items: {$ref: "#/components/schemas/Items"}
        attempt: {$ref: "#/components/schemas/Attempt"}
        caps: {type: array, maxItems: 8, items: {$ref: "#/components/schemas/Cap"}}
        dry_run: {type: boolean}
    Cap:
      description: A limit that a group of buyers shares.
      type: object
      additionalProperties: false
      required: [key, max]
      properties:
        key: {$ref: "#/components/schemas/Text"}
        max: {$ref: "#/components/schemas/Number"}
        unpaid: {type: boolean, description: Count held and ordered units only}
    Change:
      type: object
      additionalProperties: false
      required: [id, action]
      properties:
        id: {type: string}
        action: {type: string, enum: [hold, order, confirm, release, refund]}
        attempt: {type: string}
        order_id: {$ref: "#/components/schemas/Text"}
        reason: {$ref: "#/components/schemas/Text"}
        refund_id: {$ref: "#/components/schemas/Text"}
        items: {$ref: "#/components/schemas/Items"}
        restock: {type: boolean}
    Answer:
      type: object
      additionalProperties: false
      required: [index]
      properties:
        index: {type: integer, description: "The operation's line, from 0"}
        result: {$ref: "#/components/schemas/Result"}
        problem: {$ref: "#/components/schemas/Problem"}
    Result:
      type: object
      additionalProperties: false
      properties:
        reservation: {$ref: "#/components/schemas/Reservation"}
        replayed: {type: boolean}
        refusal: {$ref: "#/components/schemas/Refusal"}
    Refusal:
      type: object
      additionalProperties: false
      required: [code]
      properties:
        code: {type: string}
        detail: {type: string}
        sku: {type: string}
        retry_after: {type: integer, format: int64, description: Nanoseconds}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, code]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string, example: sold_out}
        detail: {type: string}
        sku: {type: string}
        retry_after: {type: integer, description: "Seconds, as in the Retry-After header"}
