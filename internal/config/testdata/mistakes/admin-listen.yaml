admin:
  listen: 8081
# want: sale.yaml:2: admin.listen: "8081" is not an address to listen on; write host:port, such as 127.0.0.1:8081
