"""Support vector machines: their drivers, models and validation."""
