redis: redis://:$PASSWORD@127.0.0.1:6379
# want: sale.yaml:1: redis: has a $NAME, which is not read from the environment; write ${NAME}
