"""Writes that span stores, journalled so that each ends whole or absent."""
