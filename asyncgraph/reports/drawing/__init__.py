"""Pictures of graphs, for notebooks and the profile page. Imported only when one is drawn.

`diagram` chooses the boxes, their text and the edges. `layout` places them in steps: `ranking`,
`grid`, `ordering` and `placement`. `svg` draws the result.
"""
