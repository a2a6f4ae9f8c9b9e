"""Compare a corpus with the store, and plan the changes that an ingest makes.

`plan.plan_ingest` is the entry point. Each source passes through these steps, all in memory:

1. `row_matcher` matches rows whose texts are already stored.
2. `deletion_filter` drops withdrawn participants and deleted texts.
3. `edit_matcher` matches rows whose texts were edited.
4. `row_classifier` assigns each row an action, and rejects the source if any is ambiguous.
5. `reconciler` applies the actions.

An *incoming* row is a row of the source. An *existing* row is in the store, or came from an earlier source of the same
command. A row's *origin* identifies the table in which it first arrived.
"""
