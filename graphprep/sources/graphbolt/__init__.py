"""GraphBolt OnDiskDatasets, raw and preprocessed, read without DGL or torch."""
