redis: redis://127.0.0.1
mysql: mysql://app:hunter2@127.0.0.1:3306/stockgate
# want: sale.yaml:2: mysql: is not a DSN with a database; write it like app:password@tcp(127.0.0.1:3306)/stockgate
