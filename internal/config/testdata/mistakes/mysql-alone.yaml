listen: a
mysql: app:hunter2@tcp(127.0.0.1:3306)/stockgate
# want: sale.yaml:2: mysql: is set without redis, so each process would keep its own limits and view of the stock; add redis, or remove mysql to use both embedded stores
