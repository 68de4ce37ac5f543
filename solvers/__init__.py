"""One driver for each method, the KKT layer, the final check and the results."""
