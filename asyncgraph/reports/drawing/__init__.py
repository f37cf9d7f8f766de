"""Pictures of graphs, for notebooks and the profile page. Imported only when one is drawn.

`diagram` chooses the boxes and edges, and `labels` their text. `layout` places them in steps:
`ranking`, `grid`, `ordering` and `placement`. `svg` draws the result.
"""
