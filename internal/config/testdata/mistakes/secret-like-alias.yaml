admin:
  token: *hunter2
# want: sale.yaml:2: a value that starts with * refers to an anchor, and none above has this name; if it is text, put quotes around it
