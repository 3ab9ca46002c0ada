listen: a
secret: "hunter2
# want: sale.yaml:2: could not find end character of double-quoted text; check the indentation and the space after each colon, and put quotes around a value that has punctuation in it
