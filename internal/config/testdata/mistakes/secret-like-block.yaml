admin:
  token: |hunter2
listen: a
# want: sale.yaml:2: a value that starts with | or > opens a block of lines; if it is text, put quotes around it
