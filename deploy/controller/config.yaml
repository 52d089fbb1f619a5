# The controller reads `slots` alone, so the Config that you give `bayplan plan` will do here too.
apiVersion: bayplan/v1
kind: Config
slots: []
# slots:
# - {resource: example.com/slot, nodeSelector: {pool: small}, count: 2}
# - {resource: example.com/slot, perSlot: {memory: 20Gi}, upTo: 90%}
