"""`bulk`: translates a corpus shard by shard, here or on a cluster."""
