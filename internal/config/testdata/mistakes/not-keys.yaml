just some words
# want: sale.yaml:1: a config is made of keys and values, such as listen: 127.0.0.1:8080
