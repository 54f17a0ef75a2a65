"""Pricing and risk from a fitted surface."""
