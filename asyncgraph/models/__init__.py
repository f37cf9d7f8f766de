"""Models with variables and signatures: loading, running and freezing them."""
