listen: a
admin:
  servicetoken: hunter2
# want: sale.yaml:3: admin.servicetoken: unknown key; did you mean service_token?
