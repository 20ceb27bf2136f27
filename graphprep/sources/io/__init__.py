"""Files as streams of rows: folders and zips, CSV, `.npy` and pickles. None knows of graphs."""
