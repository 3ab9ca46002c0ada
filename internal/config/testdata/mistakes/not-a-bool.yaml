routes:
  - match: /a
    shadow: yes
# want: sale.yaml:3: routes[0].shadow: has "yes"; write true or false
