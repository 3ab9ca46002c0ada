admin:
  token:hunter2
# want: sale.yaml:1: admin: has only a value; write keys (listen, service_token, token), each with a space after its colon
