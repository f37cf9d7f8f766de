"""Models with variables and signatures: opening, loading, running and freezing them.

A path becomes a `StoredModel` in `readers`, after `opening` has chosen among its versions.
`loading` puts that into a session, `calls` turns a signature's keys into feeds and fetches, and
`saved_model` is the public class over these. The rest work on a loaded model: `readiness` (can its
signatures run?), `state`, `table_initializers`, `merge_proofs` (may calls be batched?), `freezing`.
"""
