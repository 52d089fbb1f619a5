apiVersion: bayplan/v1
kind: Config
subnets:
- {name: apps, cidr: 10.0.0.0/24, zone: eu-west-1a}
