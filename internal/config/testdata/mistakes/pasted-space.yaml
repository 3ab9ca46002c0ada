admin:
  listen: 127.0.0.1:1
# want: sale.yaml:2: a no-break or wide space, as pasted from a web page, stands where YAML needs a plain one; type it again
