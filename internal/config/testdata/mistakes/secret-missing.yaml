redis: redis://127.0.0.1:6379
mysql: app:hunter2@tcp(127.0.0.1:3306)/stockgate
admin: {token: hunter2}
# want: sale.yaml: secret: is missing, and gateways that share redis must share it; add secret: ${STOCKGATE_SECRET}, made with: openssl rand -hex 32
