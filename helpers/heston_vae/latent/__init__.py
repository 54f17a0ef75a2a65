"""A model of surfaces: training data, training, decoding, fits, bands, axes and walks."""
