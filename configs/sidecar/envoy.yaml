# Envoy, asking Stockgate with ext_authz over HTTP. The sidecar is tested against
# the requests that Envoy documents for these settings, and not against Envoy.
#
# With the sidecar down, GET and HEAD go on to the shop, except on the purchase
# paths below. Everything else gets 503.
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: buyers
                use_remote_address: true
                normalize_path: true
                merge_slashes: true
                common_http_protocol_options: {headers_with_underscores_action: DROP_HEADER}
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        # What Stockgate answers itself: its own paths, and your routes with `then: respond`.
                        - match: {prefix: /.stockgate/}
                          route: {cluster: stockgate, prefix_rewrite: /serve/.stockgate/}
                        - match: {path: /api/holds}
                          route: {cluster: stockgate, prefix_rewrite: /serve/api/holds}
                        - match: {safe_regex: {regex: "(?i)/api/(orders|holds).*"}} # your purchase paths
                          route: {cluster: shop}
                          typed_per_filter_config:
                            check: &enabled
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              check_settings: {}
                        - match:
                            prefix: /
                            headers: [{name: ":method", string_match: {safe_regex: {regex: GET|HEAD}}}]
                          route: {cluster: shop}
                          typed_per_filter_config: {check-if-up: *enabled}
                        - match: {prefix: /}
                          route: {cluster: shop}
                          typed_per_filter_config: {check: *enabled}
                http_filters:
                  # Clear every header that `identity` names, or set it to what you have verified.
                  - name: clear-identity
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations: [{remove: x-user}, {remove: x-device}, {remove: stockgate-reservation}]
                  - name: check
                    disabled: true
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      status_on_error: {code: ServiceUnavailable}
                      with_request_body: {max_request_bytes: 65536, allow_partial_message: true}
                      allowed_headers: &all
                        patterns: [{safe_regex: {regex: ".+"}}]
                      http_service: &sidecar
                        server_uri: {uri: "http://127.0.0.1:8082", cluster: stockgate, timeout: 20s}
                        path_prefix: /check
                        authorization_response:
                          allowed_upstream_headers: {patterns: [{exact: stockgate-reservation}]}
                          allowed_client_headers_on_success: {patterns: [{exact: set-cookie}]}
                  - name: check-if-up
                    disabled: true
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      failure_mode_allow: true
                      allowed_headers: *all
                      http_service: *sidecar
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}}]}]
    - name: stockgate
      connect_timeout: 5s
      load_assignment:
        cluster_name: stockgate
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8082}}}}]}]
