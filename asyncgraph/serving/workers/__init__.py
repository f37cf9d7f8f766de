"""One server as several processes.

Gunicorn is the `supervisor`. The workers of a `group` share a listening socket, a little memory and
a folder, through which `totals` adds up their metrics.
"""
