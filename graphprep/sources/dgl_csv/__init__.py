"""The folders of CSV files that DGL's `CSVDataset` reads."""
