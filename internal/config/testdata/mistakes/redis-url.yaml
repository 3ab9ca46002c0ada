redis: :hunter2@127.0.0.1:6379
# want: sale.yaml:1: redis: is not a URL; write redis://[user:password@]host:6379, with the password percent-encoded
