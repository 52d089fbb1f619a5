apiVersion: bayplan/v1
kind: Config
slots:
- resource: example.com/search-slot
  perSlot: {memory: 20Gi}
  upTo: 90%
