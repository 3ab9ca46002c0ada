admin:
  token: hunter2
    listen: 127.0.0.1:1
# want: sale.yaml:2: mapping value is not allowed in this context; check the indentation and the space after each colon, and put quotes around a value that has punctuation in it
