admin:
  token:hunter2
  listen: 127.0.0.1:1
# want: sale.yaml:2: unexpected key name; check the indentation and the space after each colon, and put quotes around a value that has punctuation in it
