admin: {token: ${PASSWORD}}
# want: sale.yaml:1: ',' or '}' must be specified; inside { } or [ ], put quotes around a variable: "${NAME}"
