listen: a
"listen": b
# want: sale.yaml:2: mapping key "listen" already defined at [1:1]; keep one of the two
