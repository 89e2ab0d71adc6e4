"""Fits of individual data: arrays in, arrays out."""
