# Traefik's own settings. The routes are in traefik-routes.yaml.
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  buyers:
    address: 127.0.0.1:8080
  # forwardAuth cannot fail open, so pages are checked by way of this entry
  # point, whose service can. Keep it on loopback.
  page-checks:
    address: 127.0.0.1:8083
    forwardedHeaders:
      trustedIPs: [127.0.0.1]

# ping@internal answers 200, which to forwardAuth means "allow".
ping:
  manualRouting: true

providers:
  file:
    filename: /etc/stockgate/traefik-routes.yaml
