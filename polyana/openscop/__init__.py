"""OpenScop, the exchange format of Clan, Candl, CLooG and Pluto.

It holds sets and schedules, not loops. So reading it needs the loop generator and writing it
needs the model, which is why it stands above the other readers and writers.
"""
