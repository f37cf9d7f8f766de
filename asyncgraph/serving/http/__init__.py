"""The HTTP server that runs the ASGI app.

`aiohttp_server` adapts aiohttp to ASGI. `connections` stands in front of it, to bound connections
and time them out, and `shedding` refuses new ones while the event loop is overloaded.
"""
