events:
  webhook:
    url: https://shop.example/hook
    secret: hunter2
# want: sale.yaml:4: events.webhook.secret: needs whsec_ and at least 24 bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)
