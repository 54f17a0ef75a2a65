"""The values passed around, Black's formula, the arbitrage checker and stored files."""
