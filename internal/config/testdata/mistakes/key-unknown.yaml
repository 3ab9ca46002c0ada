log:
  colour: true
# want: sale.yaml:2: log.colour: unknown key; write one of format, level
