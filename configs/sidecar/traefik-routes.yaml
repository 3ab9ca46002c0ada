# Traefik, asking Stockgate with forwardAuth.
#
# With the sidecar down, GET and HEAD go on to the shop, except on the purchase
# paths below. Everything else gets 500, or 502 where Stockgate would have answered.
http:
  routers:
    # What Stockgate answers itself: its own paths, and your routes with `then: respond`.
    stockgate-answers:
      entryPoints: [buyers]
      priority: 4
      rule: PathPrefix(`/.stockgate/`) || Path(`/api/holds`)
      middlewares: [clear-identity, under-serve]
      service: stockgate
    purchases:
      entryPoints: [buyers]
      priority: 3
      rule: PathRegexp(`(?i)^/api/(orders|holds)`) # your purchase paths
      middlewares: [clear-identity, check-with-body]
      service: shop
    pages:
      entryPoints: [buyers]
      priority: 2
      rule: Method(`GET`) || Method(`HEAD`)
      middlewares: [clear-identity, check-if-up]
      service: shop
    others:
      entryPoints: [buyers]
      priority: 1
      rule: PathPrefix(`/`)
      middlewares: [clear-identity, check]
      service: shop
    page-checks:
      entryPoints: [page-checks]
      rule: Path(`/check`)
      service: stockgate-or-allow

  middlewares:
    # Clear every header that `identity` names, or set it to what you have verified.
    clear-identity:
      headers:
        customRequestHeaders: {X-User: "", X_User: "", X-Device: "", X_Device: "", Stockgate_Reservation: ""}
    under-serve:
      addPrefix: {prefix: /serve}
    check:
      forwardAuth: &check
        address: http://127.0.0.1:8082/check
        trustForwardHeader: false
        maxResponseBodySize: 1048576
        authResponseHeaders: [Stockgate-Reservation]
        addAuthCookiesToResponse: [stockgate_device]
    # Traefik answers 401 to a larger body, so this is for purchases alone.
    check-with-body:
      forwardAuth:
        <<: *check
        forwardBody: true
        maxBodySize: 65536
    check-if-up:
      forwardAuth:
        <<: *check
        address: http://127.0.0.1:8083/check

  services:
    shop:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:3000"}]
    stockgate:
      loadBalancer:
        serversTransport: stockgate
        servers: [{url: "http://127.0.0.1:8082"}]
    stockgate-or-allow:
      failover:
        service: stockgate
        fallback: ping@internal
        errors: {status: ["502", "504"]}

  serversTransports:
    stockgate:
      forwardingTimeouts: {dialTimeout: 5s, responseHeaderTimeout: 20s, idleConnTimeout: 60s}
