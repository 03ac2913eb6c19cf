"""Lists providers' models, probes them, and scores them."""
