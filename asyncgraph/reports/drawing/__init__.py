"""Pictures of graphs, for notebooks and the profile page. Imported only when one is drawn."""
