listen: a
secret: hunter2
# want: sale.yaml:2: secret: has 7 characters and needs 32; make one with: openssl rand -hex 32
