admin:
  token: &hunter2
listen: a
# want: sale.yaml:2: admin.token: is empty; write one value
