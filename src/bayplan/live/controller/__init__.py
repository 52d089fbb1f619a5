"""`bayplan controller`: keeps nodes labelled with their racks, and their slots advertised.

`decision` says what one node lacks, and `reconciler` writes it. `once` does that for every node,
and `loop` for ever. The controller keeps no state of its own, so it may be killed at any moment.
"""
