"""Real quotes: files, forwards, the market model and QuantLib export."""
