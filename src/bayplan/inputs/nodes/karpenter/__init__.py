"""Karpenter's NodePools, and the nodes that they could launch."""
