listen: a
redis: redis://127.0.0.1:6379
routes:
  - match: /a
# want: sale.yaml:2: redis: is set without mysql or stockd, so each gateway would sell its own copy of the stock; add mysql or stockd, or remove redis to use both embedded stores
