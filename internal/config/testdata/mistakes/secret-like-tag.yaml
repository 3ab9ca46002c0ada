admin:
  token: !hunter2
listen: a
# want: sale.yaml:2: a value that starts with ! is a YAML tag, and none is supported; if it is text, put quotes around it
