events:
  webhook:
    url: shop.example/hunter2
# want: sale.yaml:3: events.webhook.url: needs the receiver's whole address, such as https://shop.example/stockgate
