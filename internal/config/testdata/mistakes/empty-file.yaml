# nothing yet
# want: sale.yaml: the file has no settings; start with listen: 127.0.0.1:8080
