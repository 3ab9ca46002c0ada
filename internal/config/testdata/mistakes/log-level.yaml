log: {level: warning}
# want: sale.yaml:1: log.level: "warning" is not known; write one of debug, info, warn, error
