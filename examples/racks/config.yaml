# eksctl's file names the placement group but not its strategy.
apiVersion: bayplan/v1
kind: Config
placementGroups:
- {name: edge, strategy: partition, partitions: 7}
