# APISIX in standalone mode, asking Stockgate with forward-auth. The sidecar is tested
# against the requests that APISIX documents for these settings, and not against APISIX.
#
# With the sidecar down, GET and HEAD go on to the shop, except on the purchase
# paths below. Everything else gets 503.
global_rules:
  - id: clear-identity
    plugins:
      serverless-pre-function:
        phase: rewrite
        functions:
          # Clear every header that `identity` names. A webhook's signature must stay.
          - |
            return function()
              local own = ngx.var.uri:find("^/%.stockgate/")
              for name in pairs(ngx.req.get_headers(0)) do
                local folded = name:gsub("[_.]", "-")
                if folded == "x-user" or folded == "x-device" or not own and folded:find("^stockgate%-") then
                  ngx.req.clear_header(name)
                end
              end
            end

routes:
  # What Stockgate answers itself: its own paths, and your routes with `then: respond`.
  - id: stockgate-answers
    uris: [/.stockgate/*, /api/holds]
    upstream: {nodes: {"127.0.0.1:8082": 1}}
    plugins:
      proxy-rewrite: {regex_uri: ["^(.*)$", "/serve$1"]}

  - id: purchases
    uris: [/api/orders*, /api/holds*] # your purchase paths
    upstream: &shop {nodes: {"127.0.0.1:3000": 1}, retries: 0}
    plugins:
      forward-auth:
        uri: &check http://127.0.0.1:8082/check
        request_method: POST
        # The sidecar sees no others: add any that your routes or `identity` read.
        request_headers: &seen [Authorization, Cookie, Accept, Origin, Content-Type, Content-Encoding, Idempotency-Key,
          Access-Control-Request-Method, X-HTTP-Method-Override, X-HTTP-Method, X-Method-Override]
        upstream_headers: [Stockgate-Reservation]
        client_headers: &relayed [Content-Type, Cache-Control, Retry-After, RateLimit, RateLimit-Policy, Allow, Set-Cookie,
          Access-Control-Allow-Origin, Access-Control-Allow-Credentials, Access-Control-Expose-Headers]
        timeout: 20000
        keepalive_pool: 256
        status_on_error: 503

  - id: pages
    uri: /*
    methods: [GET, HEAD]
    priority: 1
    upstream: *shop
    plugins:
      forward-auth: {uri: *check, request_headers: *seen, client_headers: *relayed, keepalive_pool: 256, allow_degradation: true}

  - id: others
    uri: /*
    upstream: *shop
    plugins:
      forward-auth:
        uri: *check
        request_headers: *seen
        upstream_headers: [Stockgate-Reservation]
        client_headers: *relayed
        timeout: 20000
        keepalive_pool: 256
        status_on_error: 503
#END
