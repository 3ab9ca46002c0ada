listen: ${PORT:-8080}
# want: sale.yaml:1: listen: has a ${ that is not a variable; write ${NAME}, or $${ for those two characters
