admin:
	listen: 127.0.0.1:1
# want: sale.yaml:2: a tab is used to indent; use spaces
