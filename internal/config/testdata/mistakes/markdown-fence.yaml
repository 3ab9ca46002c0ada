```yaml
listen: a
```
# want: sale.yaml:1: this is a Markdown fence; delete the line
