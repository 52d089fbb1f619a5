"""The simulated cluster at one moment: columns over nodes, and pods as shapes plus an identity."""
