admin:
  listen: 127.0.0.1:1
  token:hunter2
# want: sale.yaml:3: non-map value is specified; check the indentation and the space after each colon, and put quotes around a value that has punctuation in it
