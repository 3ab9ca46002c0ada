redis: redis://127.0.0.1:6379
mysql: app:hunter2@tcp(127.0.0.1:3306)/stockgate
admin:
  listen: 127.0.0.1:8081
# want: sale.yaml:3: admin.token: is missing, and is only made for you on the embedded stores; add token: ${STOCKGATE_ADMIN_TOKEN} under admin, made with: openssl rand -hex 32
