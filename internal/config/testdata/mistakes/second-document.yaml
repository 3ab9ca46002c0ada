listen: a
---
listen: b
# want: sale.yaml:3: a second document starts here; remove the --- above it
