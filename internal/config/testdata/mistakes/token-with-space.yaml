admin:
  token: Bearer hunter2
# want: sale.yaml:2: admin.token: has a space, a line break or a character outside ASCII, which a bearer token cannot carry; remove it
