admin:
  token: $ADMIN_TOKEN
# want: sale.yaml:2: admin.token: has a $NAME, which is not read from the environment; write ${NAME}
