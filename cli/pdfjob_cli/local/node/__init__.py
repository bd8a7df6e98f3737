"""A stand-in for the scheduler, the kubelet and kube-proxy, which runs each Pod as a process on this machine.

It isolates nothing, and of the limits it enforces only that on memory. What it does keep is what a program can tell:
its environment, its files, its identity to the API server, its signals, and its Pod's status.
"""
