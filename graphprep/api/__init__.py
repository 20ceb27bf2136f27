"""The public functions that join several layers. They check arguments and do the wiring."""
