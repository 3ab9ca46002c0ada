listen: a
admin:
  token: hunter2
listen: b
# want: sale.yaml:4: mapping key "listen" already defined at [1:1]; keep one of the two
