"""Files of named arrays: NumPy's `.npz` and MATLAB's `.mat`."""
