admin:
  token: @hunter2
# want: sale.yaml:2: '@' is a reserved character; check the indentation and the space after each colon, and put quotes around a value that has punctuation in it
