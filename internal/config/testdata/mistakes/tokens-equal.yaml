admin:
  token: hunter2
  service_token: hunter2
# want: sale.yaml:3: admin.service_token: is the same as admin.token, so it could change SKUs; give it a value of its own
