"""Running one graph on several devices.

`placement` gives each node a device, and `partitioning` splits the graph into one for each device.
`pinning` is optional, and moves small integer work to the CPU.
"""
