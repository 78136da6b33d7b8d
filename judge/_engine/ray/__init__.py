"""`--ray`: Ray's actors do all the work of a record.

The driver (`executor`) packs the scorers (`packing`), hands out `blocks` of records and joins the results. It keeps
the cache, retries, pacing and the budget, so that each holds for the whole job. A `worker` scores the records, asks
the driver before each request (`asking`), and makes the call when its turn has come (`sending`). The two talk over
a `link`. The `pool` keeps one to each actor, and only `cluster` knows Ray.
"""
