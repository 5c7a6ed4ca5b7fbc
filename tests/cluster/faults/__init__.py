"""The cluster's fault test; tests/cluster/run starts it.

Clients (roles.py) write down what they are told (history.py), while faults (kinds.py) strike three
machines (machines.py). At the end, checker.py holds the history against the cluster's promises.
"""
