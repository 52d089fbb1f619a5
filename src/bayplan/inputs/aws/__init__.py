"""The output of `aws` and of `eksctl get`, whole or cut down by `--query`, as plain records."""
